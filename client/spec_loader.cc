#include "client/spec_loader.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include "common/files.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxSpecBytes = 1 << 20;
constexpr uintmax_t kMaxInputBytes = 256 << 20;
constexpr size_t kMaxFolderFiles = 100'000;

absl::StatusOr<std::string> Expand(std::string text) {
  if (text == "~" || text.starts_with("~/")) text.replace(0, 1, "${HOME}");
  std::string expanded;
  for (std::string_view rest = text; !rest.empty();) {
    if (!absl::ConsumePrefix(&rest, "$")) {
      expanded += rest.front();
      rest.remove_prefix(1);
      continue;
    }
    const bool braced = absl::ConsumePrefix(&rest, "{");
    const std::string name(rest.begin(), std::ranges::find_if_not(rest, [](char c) {
                             return absl::ascii_isalnum(c) || c == '_';
                           }));
    rest.remove_prefix(name.size());
    if (braced && (name.empty() || !absl::ConsumePrefix(&rest, "}"))) {
      return BadInput(Quoted(text), " has a ${ with no name and }");
    }
    const std::optional<std::string> value = name.empty() ? "$" : Environment(name.c_str());
    if (!value.has_value()) return BadInput(Quoted(text), " needs $", name, ", which is not set");
    expanded += *value;
  }
  return expanded;
}

// The files in a folder and below it, in order, without hidden ones and what Windows leaves behind.
absl::StatusOr<std::vector<fs::path>> ListFolder(const fs::path& folder) {
  std::vector<fs::path> files;
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::end(entry); ++entry) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.') || name == "__MACOSX" || name == "Thumbs.db" ||
        name == "desktop.ini") {
      entry.disable_recursion_pending();
    } else if (entry->is_symlink() && !entry->is_regular_file()) {
      return BadInput(entry->path().string(), " is a link, and not to a file");
    } else if (entry->is_regular_file()) {
      files.push_back(entry->path());
      if (files.size() > kMaxFolderFiles)
        return BadInput(folder.string(), " holds over ", Count(kMaxFolderFiles, "file"));
    }
  }
  if (files.empty()) return BadInput(folder.string(), " holds no files");
  std::ranges::sort(files);
  return files;
}

}  // namespace

absl::StatusOr<LoadedSpec> LoadedSpec::Load(const std::string& path,
                                            const std::vector<std::string>& overrides) {
  const absl::StatusOr<std::string> text = ReadFile(path, kMaxSpecBytes);
  if (!text.ok()) return BadInput(text.status().message());
  ERODE_ASSIGN_OR_RETURN(SpecFile file, ReadSpec(*text, path, overrides));
  if (file.spec.name().empty()) file.spec.set_name(Printable(fs::path(path).stem().string()));
  LoadedSpec loaded(std::move(file), fs::path(path).parent_path());
  ERODE_RETURN_IF_ERROR(loaded.Resolve(nullptr).status());
  return loaded;
}

absl::StatusOr<v1::SweepSpec> LoadedSpec::UploadInputs(const Upload& upload) const {
  return Resolve(upload);
}

absl::StatusOr<v1::SweepSpec> LoadedSpec::Resolve(const Upload& upload) const {
  using google::protobuf::DynamicCastMessage;
  v1::SweepSpec spec = file_.spec;
  const absl::Status status = VisitMessages(spec, [&](Message& message, const std::string& path) {
    return At(path, Catching(absl::StatusCode::kInvalidArgument, [&] {
                if (auto* model = DynamicCastMessage<v1::Model>(&message))
                  return ResolveModel(*model);
                auto* input = DynamicCastMessage<v1::InputFile>(&message);
                return input != nullptr ? ResolveInput(*input, upload) : absl::OkStatus();
              }));
  });
  if (!status.ok()) return file_.source.Locate(status);
  return spec;
}

absl::Status LoadedSpec::ResolveModel(v1::Model& model) const {
  if (model.source().empty()) return absl::OkStatus();
  if (model.label().empty()) model.set_label(model.source());
  ERODE_ASSIGN_OR_RETURN(const std::string source, Expand(model.source()));
  const fs::path folder = folder_ / source;
  // An absolute path is for the workers to find: they may see folders that this machine does not.
  const bool relative_folder =
      !source.starts_with('/') && (source.starts_with('.') || fs::exists(folder / "config.json"));
  if (relative_folder && !fs::is_directory(folder))
    return BadInput(folder.string(), " is not a folder");
  model.set_source(relative_folder ? fs::canonical(folder).string() : source);
  return absl::OkStatus();
}

absl::Status LoadedSpec::ResolveInput(v1::InputFile& input, const Upload& upload) const {
  if (input.path().starts_with("builtin:")) return absl::OkStatus();
  ERODE_ASSIGN_OR_RETURN(const std::string expanded, Expand(input.path()));
  const fs::path path = folder_ / expanded;
  if (!fs::exists(path)) return BadInput(Quoted(path.string()), " does not exist");
  input.set_folder(fs::is_directory(path));
  std::vector<fs::path> files = {path};
  if (input.folder()) {
    ERODE_ASSIGN_OR_RETURN(files, ListFolder(path));
  }
  uintmax_t bytes = 0;
  for (const fs::path& file : files) bytes += fs::file_size(file);
  if (bytes > kMaxInputBytes) return BadInput(Quoted(path.string()), " is larger than 256 MiB");
  if (!upload) return absl::OkStatus();

  for (const fs::path& file : files) {
    const absl::StatusOr<std::string> content = ReadFile(file);
    if (!content.ok()) return BadInput(content.status().message());
    v1::UploadedFile& uploaded = *input.add_files();
    uploaded.set_name(
        Printable((input.folder() ? file.lexically_relative(path) : file.filename()).string()));
    ERODE_ASSIGN_OR_RETURN(*uploaded.mutable_digest(), upload(*content));
  }
  return absl::OkStatus();
}

}  // namespace erode
