#include <absl/time/clock.h>

#include "common/status.h"
#include "erode/v1/worker_service.grpc.pb.h"
#include "server/rpc/services.h"
#include "server/store/outcome_recorder.h"
#include "server/store/ownership.h"
#include "server/store/plan_recorder.h"
#include "server/store/saved_states.h"

namespace erode {
namespace {

constexpr absl::Duration kClaimWait = absl::Seconds(2);
constexpr size_t kMaxPlanBytes = size_t{2} << 30;

// A lease or task that is gone is nobody's business, and no error.
absl::Status UnlessGone(const absl::Status& status) {
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

class WorkerService final : public v1::WorkerService::Service {
 public:
  explicit WorkerService(Coordinator& coordinator)
      : coordinator_(coordinator), database_(coordinator.database), gate_(coordinator) {}

  grpc::Status Claim(grpc::ServerContext* context, const v1::ClaimRequest* request,
                     v1::ClaimResponse* response) override {
    return gate_.Serve(context, "Claim", Access::kWork, [&](const Caller& caller) {
      const absl::Time deadline = absl::Now() + kClaimWait;
      while (!context->IsCancelled()) {
        const uint64_t seen = coordinator_.work.version();
        ERODE_ASSIGN_OR_RETURN(*response, coordinator_.dispatcher.Claim(caller, *request));
        if (response->has_lease()) {
          if (context->IsCancelled()) return coordinator_.queue.Release(response->lease().id());
          coordinator_.progress.Notify();
          break;
        }
        const absl::Duration left = deadline - absl::Now();
        if (response->sweep_ended() || left <= absl::ZeroDuration()) break;
        if (!coordinator_.work.Wait(seen, left)) break;
        ERODE_RETURN_IF_ERROR(gate_.Identify(*context).status());
      }
      return absl::OkStatus();
    });
  }

  grpc::Status Leave(grpc::ServerContext* context, const v1::LeaveRequest* request,
                     v1::LeaveResponse* /*response*/) override {
    return gate_.Serve(context, "Leave", Access::kWork, [&](const Caller& caller) {
      return coordinator_.queue.Leave(caller, *request);
    });
  }

  grpc::Status Heartbeat(grpc::ServerContext* context, const v1::HeartbeatRequest* request,
                         v1::HeartbeatResponse* response) override {
    return OnLease(context, "Heartbeat", request->lease_id(), [&] {
      ERODE_ASSIGN_OR_RETURN(
          const bool held, coordinator_.queue.Heartbeat(request->lease_id(), request->activity()));
      response->set_held(held);
      return absl::OkStatus();
    });
  }

  grpc::Status Release(grpc::ServerContext* context, const v1::ReleaseRequest* request,
                       v1::ReleaseResponse* /*response*/) override {
    return OnLease(context, "Release", request->lease_id(),
                   [&] { return coordinator_.queue.Release(request->lease_id()); });
  }

  grpc::Status RecordPlan(grpc::ServerContext* context,
                          grpc::ServerReader<v1::RecordPlanRequest>* reader,
                          v1::RecordPlanResponse* /*response*/) override {
    return gate_.Serve(context, "RecordPlan", Access::kWork, [&](const Caller& caller) {
      google::protobuf::Arena arena;
      auto& whole = *google::protobuf::Arena::Create<v1::RecordPlanRequest>(&arena);
      size_t bytes = 0;
      for (v1::RecordPlanRequest piece; reader->Read(&piece); whole.MergeFrom(piece)) {
        bytes += piece.ByteSizeLong();
        if (bytes > kMaxPlanBytes) return BadInput("the plan is larger than 2 GiB");
      }
      if (!whole.complete()) return BadInput("the plan was cut short");
      ERODE_RETURN_IF_ERROR(CheckServesTasks(database_, caller, {whole.task_id()}));
      ERODE_ASSIGN_OR_RETURN(const int64_t reused,
                             erode::RecordPlan(database_, whole.task_id(), whole.plan()));
      coordinator_.metrics->CountReused(reused);
      coordinator_.work.Notify();
      coordinator_.progress.Notify();
      return absl::OkStatus();
    });
  }

  grpc::Status RecordOutcomes(grpc::ServerContext* context,
                              const v1::RecordOutcomesRequest* request,
                              v1::RecordOutcomesResponse* /*response*/) override {
    return gate_.Serve(context, "RecordOutcomes", Access::kWork, [&](const Caller& caller) {
      std::vector<int64_t> ids;
      for (const v1::Outcome& outcome : request->outcomes()) ids.push_back(outcome.task_id());
      ERODE_RETURN_IF_ERROR(CheckServesTasks(database_, caller, ids));
      ERODE_ASSIGN_OR_RETURN(const Recorded recorded, erode::RecordOutcomes(database_, *request));
      for (const double seconds : recorded.seconds) coordinator_.metrics->CountDone(seconds);
      if (recorded.unblocked > 0) coordinator_.work.Notify();
      coordinator_.progress.Notify();
      return absl::OkStatus();
    });
  }

  grpc::Status SaveState(grpc::ServerContext* context, const v1::SaveStateRequest* request,
                         v1::SaveStateResponse* /*response*/) override {
    return OnTask(context, "SaveState", request->task_id(),
                  [&] { return erode::SaveState(database_, *request); });
  }

  grpc::Status ReportFailure(grpc::ServerContext* context, const v1::ReportFailureRequest* request,
                             v1::ReportFailureResponse* /*response*/) override {
    return OnTask(context, "ReportFailure", request->task_id(), [&] {
      ERODE_ASSIGN_OR_RETURN(const Setback setback, coordinator_.queue.Fail(*request));
      coordinator_.metrics->CountRetried(setback == Setback::kRetried);
      coordinator_.metrics->CountFailed(setback == Setback::kFailed);
      coordinator_.work.Notify();
      coordinator_.progress.Notify();
      return absl::OkStatus();
    });
  }

  grpc::Status StreamPrerequisites(
      grpc::ServerContext* context, const v1::StreamPrerequisitesRequest* request,
      grpc::ServerWriter<v1::StreamPrerequisitesResponse>* writer) override {
    return OnTask(context, "StreamPrerequisites", request->task_id(), [&] {
      return coordinator_.runs.ReadPrerequisites(
          request->task_id(),
          [&](std::vector<v1::Run> runs) { return WriteRuns(*writer, std::move(runs)); });
    });
  }

 private:
  // These serve a call about one lease or task, which the caller must be allowed to work on.
  grpc::Status OnLease(grpc::ServerContext* context, const std::string& method, int64_t id,
                       absl::FunctionRef<absl::Status()> body) {
    return gate_.Serve(context, method, Access::kWork, [&](const Caller& caller) {
      const absl::Status allowed = CheckServesLease(coordinator_.express, caller, id);
      return allowed.ok() ? body() : UnlessGone(allowed);
    });
  }

  grpc::Status OnTask(grpc::ServerContext* context, const std::string& method, int64_t id,
                      absl::FunctionRef<absl::Status()> body) {
    return gate_.Serve(context, method, Access::kWork, [&](const Caller& caller) {
      const absl::Status allowed = CheckServesTasks(database_, caller, {id});
      return allowed.ok() ? body() : UnlessGone(allowed);
    });
  }

  Coordinator& coordinator_;
  Database& database_;
  Gate gate_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeWorkerService(Coordinator& coordinator) {
  return std::make_unique<WorkerService>(coordinator);
}

}  // namespace erode
