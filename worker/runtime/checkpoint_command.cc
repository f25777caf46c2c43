#include "worker/runtime/checkpoint_command.h"

#include "common/rpc/blobs.h"
#include "common/rpc/channel.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "erode/v1/sweep_service.grpc.pb.h"
#include "worker/erosion/checkpoint.h"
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
  ERODE_ASSIGN_OR_RETURN(const std::string bytes, BlobClient(channel).Download(plan.study()));
  ERODE_ASSIGN_OR_RETURN(const auto study, ParseWhole<v1::Study>(bytes));
  ERODE_ASSIGN_OR_RETURN(const ModelFolder model, OpenStudiedModel(study, [](std::string_view) {}));
  ERODE_ASSIGN_OR_RETURN(const Damage damage,
                         Damage::Resolve(plan.damage(), model, study.source()));
  return WriteCheckpoint(model, damage, study.dtype(), folder);
}

}  // namespace erode
