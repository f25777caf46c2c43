#include "worker/runtime/model_source.h"

#include "common/status.h"
#include "worker/data/hub/hub.h"
#include "worker/pipelines/architecture.h"
#include "worker/pipelines/experiment.h"

namespace erode {
namespace {

absl::Status CheckVersion(const v1::Study& study) {
  if (study.results_version() == kResultsVersion) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("the run has results version ",
                                                    study.results_version(),
                                                    ", and this erode has ", kResultsVersion));
}

}  // namespace

absl::StatusOr<LocatedModel> LocateModel(const std::string& source, const ReportActivity& report) {
  if (source.starts_with('/')) return LocatedModel{source, "", source};
  ERODE_ASSIGN_OR_RETURN(const HubSnapshot snapshot, FetchFromHub(source, report));
  report("");
  return LocatedModel{snapshot.folder, snapshot.commit,
                      absl::StrCat(source.substr(0, source.find('@')), "@", snapshot.commit)};
}

absl::StatusOr<ModelFolder> OpenStudiedModel(const v1::Study& study, const ReportActivity& report) {
  ERODE_RETURN_IF_ERROR(CheckVersion(study));
  ERODE_ASSIGN_OR_RETURN(const LocatedModel located, LocateModel(study.source(), report));
  ERODE_ASSIGN_OR_RETURN(ModelFolder model, ModelFolder::Open(located.folder));
  if (model.fingerprint() != study.fingerprint()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the files of ", study.source(), " have changed since the sweep was planned"));
  }
  return model;
}

absl::StatusOr<std::unique_ptr<TrainedModel>> OpenStudiedTraining(const v1::Study& study,
                                                                  const DownloadBlob& download) {
  ERODE_RETURN_IF_ERROR(CheckVersion(study));
  ERODE_ASSIGN_OR_RETURN(const std::string blob, download(study.trained()));
  return OpenTrainedModel(blob);
}

}  // namespace erode
