#include "worker/runtime/model_source.h"

#include "common/status.h"
#include "worker/data/hub/hub.h"
#include "worker/pipelines/experiment.h"

namespace erode {

absl::StatusOr<LocatedModel> LocateModel(const std::string& source, const ReportActivity& report) {
  if (source.starts_with('/')) return LocatedModel{source, "", source};
  ERODE_ASSIGN_OR_RETURN(const HubSnapshot snapshot, FetchFromHub(source, report));
  report("");
  return LocatedModel{snapshot.folder, snapshot.commit,
                      absl::StrCat(source.substr(0, source.find('@')), "@", snapshot.commit)};
}

absl::StatusOr<ModelFolder> OpenStudiedModel(const v1::Study& study, const ReportActivity& report) {
  if (study.results_version() != kResultsVersion) {
    return absl::FailedPreconditionError(absl::StrCat("the run has results version ",
                                                      study.results_version(),
                                                      ", and this erode has ", kResultsVersion));
  }
  ERODE_ASSIGN_OR_RETURN(const LocatedModel located, LocateModel(study.source(), report));
  ERODE_ASSIGN_OR_RETURN(ModelFolder model, ModelFolder::Open(located.folder));
  if (model.fingerprint() != study.fingerprint()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the files of ", study.source(), " have changed since the sweep was planned"));
  }
  return model;
}

}  // namespace erode
