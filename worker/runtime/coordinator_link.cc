#include "worker/runtime/coordinator_link.h"

#include <absl/log/log.h>
#include <absl/time/clock.h>

#include "common/rpc/channel.h"
#include "common/status.h"

namespace erode {
namespace {

using Stub = v1::WorkerService::Stub;

constexpr int kTasksPerPiece = 2000;
constexpr absl::Duration kBrief = absl::Seconds(2);
constexpr absl::Duration kPatient = absl::Minutes(10);

absl::Status StatusOf(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& value) {
  return value.status();
}

// Repeats `call` while it fails for want of a coordinator.
template <typename Call>
auto Persist(Call call) {
  for (absl::Duration pause = absl::Milliseconds(50);;
       pause = std::min(2 * pause, absl::Seconds(2))) {
    auto result = call();
    if (!IsOutage(StatusOf(result))) return result;
    LOG_EVERY_N_SEC(WARNING, 30) << "waiting for the coordinator: " << StatusOf(result).message();
    absl::SleepFor(pause);
  }
}

}  // namespace

absl::StatusOr<std::optional<v1::Lease>> CoordinatorLink::Claim(const v1::ClaimRequest& request) {
  ERODE_ASSIGN_OR_RETURN(v1::ClaimResponse response,
                         Persist([&] { return Call(stub_, &Stub::Claim, request, kPatient); }));
  if (!response.has_lease()) return std::nullopt;
  return std::move(*response.mutable_lease());
}

absl::StatusOr<bool> CoordinatorLink::Heartbeat(int64_t lease_id, const std::string& activity) {
  v1::HeartbeatRequest request;
  request.set_lease_id(lease_id);
  request.set_activity(activity);
  ERODE_ASSIGN_OR_RETURN(const auto response, Call(stub_, &Stub::Heartbeat, request, kBrief));
  return response.held();
}

absl::Status CoordinatorLink::Release(int64_t lease_id) {
  v1::ReleaseRequest request;
  request.set_lease_id(lease_id);
  return Call(stub_, &Stub::Release, request, kBrief).status();
}

absl::Status CoordinatorLink::RecordPlan(int64_t task_id, v1::Plan plan) {
  google::protobuf::RepeatedPtrField<v1::NewTask> tasks;
  tasks.Swap(plan.mutable_tasks());
  return Persist([&] {
    grpc::ClientContext context;
    v1::RecordPlanResponse response;
    const auto stream = stub_.RecordPlan(&context, &response);
    v1::RecordPlanRequest piece;
    for (int first = 0; first < tasks.size(); first += kTasksPerPiece) {
      piece.mutable_plan()->mutable_tasks()->Assign(
          tasks.begin() + first, tasks.begin() + std::min(first + kTasksPerPiece, tasks.size()));
      stream->Write(piece);
    }
    piece.set_task_id(task_id);
    *piece.mutable_plan() = plan;
    piece.set_complete(true);
    stream->WriteLast(piece, {});
    return FromRpc(stream->Finish());
  });
}

absl::Status CoordinatorLink::RecordOutcomes(const v1::RecordOutcomesRequest& request) {
  return Persist([&] { return Call(stub_, &Stub::RecordOutcomes, request, kPatient).status(); });
}

absl::Status CoordinatorLink::ReportFailure(const v1::ReportFailureRequest& request) {
  return Persist([&] { return Call(stub_, &Stub::ReportFailure, request, kPatient).status(); });
}

absl::Status CoordinatorLink::SaveState(int64_t lease_id, int64_t task_id,
                                        const std::string& state) {
  v1::SaveStateRequest request;
  request.set_lease_id(lease_id);
  request.set_task_id(task_id);
  ERODE_ASSIGN_OR_RETURN(*request.mutable_digest(), Upload(state));
  return Persist([&] { return Call(stub_, &Stub::SaveState, request, kPatient).status(); });
}

absl::StatusOr<std::vector<v1::Run>> CoordinatorLink::Prerequisites(int64_t task_id) {
  v1::StreamPrerequisitesRequest request;
  request.set_task_id(task_id);
  return Persist([&]() -> absl::StatusOr<std::vector<v1::Run>> {
    grpc::ClientContext context;
    const auto stream = stub_.StreamPrerequisites(&context, request);
    std::vector<v1::Run> runs;
    for (v1::StreamPrerequisitesResponse page; stream->Read(&page);) {
      runs.insert(runs.end(), page.runs().begin(), page.runs().end());
    }
    ERODE_RETURN_IF_ERROR(FromRpc(stream->Finish()));
    return runs;
  });
}

absl::StatusOr<std::string> CoordinatorLink::Upload(const std::string& content) {
  return Persist([&] { return blobs_.Upload(content); });
}

absl::StatusOr<std::string> CoordinatorLink::Download(const std::string& digest) {
  return Persist([&] { return blobs_.Download(digest); });
}

}  // namespace erode
