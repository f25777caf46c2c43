#include "worker/runtime/fetch_command.h"

#include <iostream>

#include "common/status.h"
#include "common/text.h"
#include "worker/runtime/model_source.h"

namespace erode {
namespace {

absl::Status FetchModel(const std::string& source) {
  const auto report = [&](std::string_view activity) {
    if (!activity.empty()) std::cerr << Printable(absl::StrCat(source, ": ", activity)) << '\n';
  };
  ERODE_ASSIGN_OR_RETURN(const ModelSite site, LocateModel(source, DataRoots({"/"}), report));
  std::cout << site.model.pinned_source << '\t' << site.model.folder.string() << '\n' << std::flush;
  return absl::OkStatus();
}

}  // namespace

absl::Status FetchModels(absl::Span<const std::string> sources) {
  absl::Status all;
  for (const std::string& source : sources) {
    const absl::Status status = FetchModel(source);
    if (status.ok()) continue;
    all = all.ok() ? status
                   : absl::Status(all.code(), absl::StrCat(all.message(), "; ", status.message()));
  }
  return all;
}

}  // namespace erode
