#include "common/status.h"
#include "erode/v1/worker_service.grpc.pb.h"
#include "server/rpc/services.h"
#include "server/store/outcome_recorder.h"
#include "server/store/plan_recorder.h"
#include "server/store/saved_states.h"

namespace erode {
namespace {

constexpr absl::Duration kClaimWait = absl::Seconds(2);

class WorkerService final : public v1::WorkerService::Service {
 public:
  explicit WorkerService(Coordinator& coordinator) : coordinator_(coordinator) {}

  grpc::Status Claim(grpc::ServerContext* context, const v1::ClaimRequest* request,
                     v1::ClaimResponse* response) override {
    return coordinator_.Serve("Claim", [&] {
      const absl::Time deadline = absl::Now() + kClaimWait;
      while (absl::Now() < deadline && !context->IsCancelled()) {
        const uint64_t seen = coordinator_.work.version();
        ERODE_ASSIGN_OR_RETURN(std::optional<v1::Lease> lease, coordinator_.queue.Claim(*request));
        if (lease.has_value()) {
          if (context->IsCancelled()) return coordinator_.queue.Release(lease->id());
          *response->mutable_lease() = *std::move(lease);
          coordinator_.progress.Notify();
          break;
        }
        coordinator_.work.Wait(seen);
      }
      return absl::OkStatus();
    });
  }

  grpc::Status Heartbeat(grpc::ServerContext* /*context*/, const v1::HeartbeatRequest* request,
                         v1::HeartbeatResponse* response) override {
    return coordinator_.Serve("Heartbeat", [&] {
      ERODE_ASSIGN_OR_RETURN(
          const bool held, coordinator_.queue.Heartbeat(request->lease_id(), request->activity()));
      response->set_held(held);
      return absl::OkStatus();
    });
  }

  grpc::Status Release(grpc::ServerContext* /*context*/, const v1::ReleaseRequest* request,
                       v1::ReleaseResponse* /*response*/) override {
    return coordinator_.Serve("Release",
                              [&] { return coordinator_.queue.Release(request->lease_id()); });
  }

  grpc::Status RecordPlan(grpc::ServerContext* /*context*/,
                          grpc::ServerReader<v1::RecordPlanRequest>* reader,
                          v1::RecordPlanResponse* /*response*/) override {
    return coordinator_.Serve("RecordPlan", [&] {
      v1::RecordPlanRequest whole;
      for (v1::RecordPlanRequest piece; reader->Read(&piece);) whole.MergeFrom(piece);
      if (!whole.complete()) return BadInput("the plan was cut short");
      ERODE_ASSIGN_OR_RETURN(
          const int64_t reused,
          erode::RecordPlan(coordinator_.database, whole.task_id(), whole.plan()));
      coordinator_.metrics->CountReused(reused);
      coordinator_.work.Notify();
      coordinator_.progress.Notify();
      return absl::OkStatus();
    });
  }

  grpc::Status RecordOutcomes(grpc::ServerContext* /*context*/,
                              const v1::RecordOutcomesRequest* request,
                              v1::RecordOutcomesResponse* /*response*/) override {
    return coordinator_.Serve("RecordOutcomes", [&] {
      ERODE_ASSIGN_OR_RETURN(const Recorded recorded,
                             erode::RecordOutcomes(coordinator_.database, *request));
      for (const double seconds : recorded.seconds) coordinator_.metrics->CountDone(seconds);
      if (recorded.unblocked > 0) coordinator_.work.Notify();
      coordinator_.progress.Notify();
      return absl::OkStatus();
    });
  }

  grpc::Status SaveState(grpc::ServerContext* /*context*/, const v1::SaveStateRequest* request,
                         v1::SaveStateResponse* /*response*/) override {
    return coordinator_.Serve("SaveState",
                              [&] { return erode::SaveState(coordinator_.database, *request); });
  }

  grpc::Status ReportFailure(grpc::ServerContext* /*context*/,
                             const v1::ReportFailureRequest* request,
                             v1::ReportFailureResponse* /*response*/) override {
    return coordinator_.Serve("ReportFailure", [&] {
      ERODE_ASSIGN_OR_RETURN(const Setback setback, coordinator_.queue.Fail(*request));
      coordinator_.metrics->CountRetried(setback == Setback::kRetried);
      coordinator_.metrics->CountFailed(setback == Setback::kFailed);
      coordinator_.work.Notify();
      coordinator_.progress.Notify();
      return absl::OkStatus();
    });
  }

  grpc::Status StreamPrerequisites(
      grpc::ServerContext* /*context*/, const v1::StreamPrerequisitesRequest* request,
      grpc::ServerWriter<v1::StreamPrerequisitesResponse>* writer) override {
    return coordinator_.Serve("StreamPrerequisites", [&] {
      return coordinator_.runs.ReadPrerequisites(
          request->task_id(),
          [&](std::vector<v1::Run> runs) { return WriteRuns(*writer, std::move(runs)); });
    });
  }

 private:
  Coordinator& coordinator_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeWorkerService(Coordinator& coordinator) {
  return std::make_unique<WorkerService>(coordinator);
}

}  // namespace erode
