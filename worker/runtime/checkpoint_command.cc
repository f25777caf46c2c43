#include "worker/runtime/checkpoint_command.h"

#include "common/rpc/blobs.h"
#include "common/rpc/channel.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "erode/v1/sweep_service.grpc.pb.h"
#include "worker/erosion/checkpoint.h"
#include "worker/pipelines/architecture.h"
#include "worker/pipelines/untrusted.h"
#include "worker/runtime/model_source.h"

namespace erode {

absl::Status CheckpointRun(const std::string& server, int64_t run_id,
                           const std::filesystem::path& folder) {
  ERODE_ASSIGN_OR_RETURN(const auto channel, Connect(server));
  v1::SweepService::Stub sweeps(channel);
  v1::GetRunRequest request;
  request.set_id(run_id);
  ERODE_ASSIGN_OR_RETURN(const v1::GetRunResponse run,
                         Call(sweeps, &v1::SweepService::Stub::GetRun, request, absl::Minutes(1)));
  ERODE_ASSIGN_OR_RETURN(const auto plan, ParseWhole<v1::RunPlan>(run.payload()));
  const auto download = [&](const std::string& digest) {
    return BlobClient(channel).Download(digest, run.owner());
  };
  ERODE_RETURN_IF_ERROR(CheckDamage(plan.damage()));
  ERODE_ASSIGN_OR_RETURN(const v1::Study study, FetchStudy(plan.study(), download));
  const auto write = [&](const Model& model,
                         const std::map<std::string, std::string>& files) -> absl::Status {
    ERODE_ASSIGN_OR_RETURN(const Damage damage, Damage::Resolve(plan.damage(), model, "the model"));
    return WriteCheckpoint(model, damage, study.dtype(), files, folder);
  };
  if (!study.trained().empty()) {
    if (plan.retrained() && run.run().results().empty()) {
      return BadInput("run ", run_id,
                      " follows a retraining, so it has no weights until it is done");
    }
    const std::string& digest = plan.retrained() ? run.run().results(0).blob() : study.trained();
    ERODE_ASSIGN_OR_RETURN(const auto model, FetchTrainedModel(digest, download));
    const v1::StoredModel& stored = model->stored();
    return write(*model, ArchitectureOf(stored.model()).describe(stored));
  }
  // This runs as the user who asked, on their own machine.
  ERODE_ASSIGN_OR_RETURN(const ModelSite site,
                         LocateModel(study.source(), DataRoots({"/"}), [](std::string_view) {}));
  ERODE_ASSIGN_OR_RETURN(const ModelFolder model, OpenStudiedModel(study, site));
  ERODE_ASSIGN_OR_RETURN(const auto files, DescribeFolder(model, study.dtype()));
  return write(model, files);
}

}  // namespace erode
