#include "worker/runtime/model_source.h"

#include <fcntl.h>

#include "common/spec/reflection.h"
#include "common/status.h"
#include "worker/data/hub/hub.h"
#include "worker/pipelines/architecture.h"
#include "worker/pipelines/experiment.h"
#include "worker/pipelines/untrusted.h"

namespace erode {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<ModelSite> LocateFolder(const std::string& path, const DataRoots& granted) {
  const absl::StatusOr<Descriptor> folder = granted.Open(path, O_PATH);
  if (folder.ok() && fs::is_directory(PathOf(*folder))) return ModelSite{{path, "", path}, granted};
  if (folder.ok() || absl::IsNotFound(folder.status())) return BadInput(path, " is not a folder");
  return BadInput(folder.status().message());
}

}  // namespace

absl::StatusOr<ModelSite> LocateModel(const std::string& source, const DataRoots& granted,
                                      const ReportActivity& report) {
  if (source.starts_with('/')) return LocateFolder(source, granted);
  const Confinement lifted(nullptr);
  ERODE_ASSIGN_OR_RETURN(const HubSnapshot snapshot, FetchFromHub(source, report));
  report("");
  // The cache, and one model's part of it, may each be a link to another disk.
  const fs::path repository = snapshot.folder.parent_path().parent_path();
  const fs::path cache = repository.parent_path();
  return ModelSite{
      {fs::canonical(repository) / snapshot.folder.lexically_relative(repository), snapshot.commit,
       absl::StrCat(source.substr(0, source.find('@')), "@", snapshot.commit)},
      DataRoots({cache, fs::canonical(cache), fs::canonical(repository)}, "the hub cache")};
}

absl::StatusOr<v1::Study> FetchStudy(const std::string& digest, const DownloadBlob& download) {
  ERODE_ASSIGN_OR_RETURN(const std::string bytes, download(digest));
  ERODE_ASSIGN_OR_RETURN(v1::Study study, ParseWhole<v1::Study>(bytes));
  if (study.results_version() != kResultsVersion) {
    return absl::FailedPreconditionError(absl::StrCat("the run has results version ",
                                                      study.results_version(),
                                                      ", and this erode has ", kResultsVersion));
  }
  ERODE_RETURN_IF_ERROR(CheckStudy(study));
  return study;
}

absl::StatusOr<ModelFolder> OpenStudiedModel(const v1::Study& study, const ModelSite& site) {
  const Confinement confined(&site.roots);
  ERODE_ASSIGN_OR_RETURN(ModelFolder model, ModelFolder::Open(site.model.folder));
  if (model.fingerprint() != study.fingerprint()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the files of ", study.source(), " have changed since the sweep was planned"));
  }
  return model;
}

absl::StatusOr<std::unique_ptr<TrainedModel>> FetchTrainedModel(const std::string& digest,
                                                                const DownloadBlob& download) {
  ERODE_ASSIGN_OR_RETURN(const std::string blob, download(digest));
  return OpenTrainedModel(blob);
}

}  // namespace erode
