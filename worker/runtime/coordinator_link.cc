#include "worker/runtime/coordinator_link.h"

#include <absl/log/log.h>
#include <absl/time/clock.h>

#include "common/rpc/blobs.h"
#include "common/rpc/channel.h"
#include "common/status.h"
#include "erode/v1/sweep_service.grpc.pb.h"
#include "erode/v1/worker_service.grpc.pb.h"

namespace erode {
namespace {

using Channel = Dialer::Channel;
using Stub = v1::WorkerService::Stub;

constexpr int kTasksPerPiece = 2000;
constexpr int kTriesAfterMishaps = 5;
constexpr absl::Duration kBrief = absl::Seconds(2);
constexpr absl::Duration kFirstTimeout = absl::Seconds(5);

// A connection that is cut in mid-call can give these, but so can a fault that will not pass.
bool IsMishap(const absl::Status& status) {
  return absl::IsUnknown(status) || absl::IsInternal(status) || absl::IsAborted(status);
}

// It doubles each time that it is reached, up to 10 minutes, in case the call is merely slow.
absl::Duration TimeoutAfter(int timeouts) { return kFirstTimeout * (1 << std::min(timeouts, 7)); }

// Repeats `call(channel, timeout)` while it fails for want of a coordinator.
template <typename Call>
auto Persist(Dialer& dialer, Call call) {
  int timeouts = 0;
  int mishaps = 0;
  for (absl::Duration pause = absl::Milliseconds(50);;
       pause = std::min(2 * pause, absl::Seconds(1))) {
    auto result =
        dialer.Use([&](const Channel& channel) { return call(channel, TimeoutAfter(timeouts)); });
    const absl::Status status = Dialer::StatusOf(result);
    if (IsMishap(status) ? ++mishaps == kTriesAfterMishaps : !IsOutage(status)) return result;
    if (absl::IsDeadlineExceeded(status)) ++timeouts;
    LOG_EVERY_N_SEC(WARNING, 30) << "waiting for the coordinator: " << status.message();
    absl::SleepFor(pause);
  }
}

template <typename Method, typename Request>
auto CallOver(const Channel& channel, Method method, const Request& request,
              absl::Duration timeout) {
  Stub stub(channel);
  return Call(stub, method, request, timeout);
}

template <typename Method, typename Request>
absl::Status Send(Dialer& dialer, Method method, const Request& request) {
  return Persist(dialer, [&](const Channel& channel, absl::Duration timeout) {
    return CallOver(channel, method, request, timeout).status();
  });
}

// The second try goes to another coordinator.
template <typename Method, typename Request>
auto SendBriefly(Dialer& dialer, Method method, const Request& request) {
  const auto call = [&](const Channel& channel) {
    return CallOver(channel, method, request, kBrief);
  };
  auto response = dialer.Use(call);
  return response.ok() ? response : dialer.Use(call);
}

void SetTimeout(grpc::ClientContext& context, absl::Duration timeout) {
  context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
}

}  // namespace

absl::StatusOr<v1::ClaimResponse> CoordinatorLink::Claim(const v1::ClaimRequest& request) {
  grpc::ClientContext context;
  const absl::MutexLock lock(mutex_);
  SetTimeout(context, TimeoutAfter(claims_timed_out_));
  if (stopped_) return absl::CancelledError();
  claim_ = &context;
  mutex_.unlock();
  v1::ClaimResponse response;
  absl::Status status = dialer_.Use([&](const Channel& channel) {
    return FromRpc(Stub(channel).Claim(&context, request, &response));
  });
  mutex_.lock();
  claim_ = nullptr;
  claims_timed_out_ = absl::IsDeadlineExceeded(status) ? std::min(claims_timed_out_ + 1, 3) : 0;
  if (stopped_) return absl::CancelledError();
  if (IsOutage(status) || IsMishap(status)) return absl::UnavailableError(status.message());
  if (!status.ok()) return status;
  return response;
}

void CoordinatorLink::StopClaiming() {
  const auto over = [this] { return claim_ == nullptr; };
  const absl::MutexLock lock(mutex_);
  stopped_ = true;
  if (claim_ != nullptr) claim_->TryCancel();
  mutex_.Await(absl::Condition(&over));
}

absl::StatusOr<bool> CoordinatorLink::Heartbeat(int64_t lease_id, const std::string& activity) {
  v1::HeartbeatRequest request;
  request.set_lease_id(lease_id);
  request.set_activity(activity);
  ERODE_ASSIGN_OR_RETURN(const auto response, SendBriefly(dialer_, &Stub::Heartbeat, request));
  return response.held();
}

absl::Status CoordinatorLink::Release(int64_t lease_id) {
  v1::ReleaseRequest request;
  request.set_lease_id(lease_id);
  return SendBriefly(dialer_, &Stub::Release, request).status();
}

absl::Status CoordinatorLink::Leave(const std::string& worker, const std::string& fault) {
  v1::LeaveRequest request;
  request.set_worker(worker);
  request.set_fault(fault);
  return SendBriefly(dialer_, &Stub::Leave, request).status();
}

bool CoordinatorLink::IsBeingPrepared(int64_t sweep_id) {
  v1::GetSweepRequest request;
  request.set_id(sweep_id);
  const auto response = dialer_.Use([&](const Channel& channel) {
    v1::SweepService::Stub sweeps(channel);
    return Call(sweeps, &v1::SweepService::Stub::GetSweep, request, kFirstTimeout);
  });
  if (!response.ok()) return IsOutage(response.status());
  const v1::Sweep& sweep = response->sweep();
  return sweep.workers() > 0 &&
         (sweep.state() == v1::Sweep::STATE_PLANNING || sweep.trainings().running() > 0);
}

absl::Status CoordinatorLink::RecordPlan(int64_t task_id, v1::Plan plan) {
  google::protobuf::RepeatedPtrField<v1::NewTask> tasks;
  tasks.Swap(plan.mutable_tasks());
  return Persist(dialer_, [&](const Channel& channel, absl::Duration timeout) {
    grpc::ClientContext context;
    SetTimeout(context, timeout + absl::Milliseconds(tasks.size()));
    v1::RecordPlanResponse response;
    Stub stub(channel);
    const auto stream = stub.RecordPlan(&context, &response);
    v1::RecordPlanRequest piece;
    piece.set_task_id(task_id);
    for (int first = 0; first < tasks.size(); first += kTasksPerPiece) {
      piece.mutable_plan()->mutable_tasks()->Assign(
          tasks.begin() + first, tasks.begin() + std::min(first + kTasksPerPiece, tasks.size()));
      stream->Write(piece);
    }
    *piece.mutable_plan() = plan;
    piece.set_complete(true);
    stream->WriteLast(piece, {});
    return FromRpc(stream->Finish());
  });
}

absl::Status CoordinatorLink::RecordOutcomes(const v1::RecordOutcomesRequest& request) {
  return Send(dialer_, &Stub::RecordOutcomes, request);
}

absl::Status CoordinatorLink::ReportFailure(const v1::ReportFailureRequest& request) {
  return Send(dialer_, &Stub::ReportFailure, request);
}

absl::Status CoordinatorLink::SaveState(const v1::Lease& lease, const std::string& state) {
  v1::SaveStateRequest request;
  request.set_lease_id(lease.id());
  request.set_task_id(lease.tasks(0).id());
  ERODE_ASSIGN_OR_RETURN(*request.mutable_digest(), Upload(lease.owner(), state));
  return Send(dialer_, &Stub::SaveState, request);
}

absl::StatusOr<std::vector<v1::Run>> CoordinatorLink::Prerequisites(int64_t task_id) {
  v1::StreamPrerequisitesRequest request;
  request.set_task_id(task_id);
  return Persist(
      dialer_,
      [&](const Channel& channel, absl::Duration timeout) -> absl::StatusOr<std::vector<v1::Run>> {
        grpc::ClientContext context;
        SetTimeout(context, timeout);
        Stub stub(channel);
        const auto stream = stub.StreamPrerequisites(&context, request);
        std::vector<v1::Run> runs;
        for (v1::StreamPrerequisitesResponse page; stream->Read(&page);) {
          runs.insert(runs.end(), page.runs().begin(), page.runs().end());
        }
        ERODE_RETURN_IF_ERROR(FromRpc(stream->Finish()));
        return runs;
      });
}

// A blob may take any time, so these two rely on the channel's pings to notice a dead coordinator.
absl::StatusOr<std::string> CoordinatorLink::Upload(const std::string& owner,
                                                    const std::string& content) {
  return Persist(dialer_, [&](const Channel& channel, absl::Duration /*timeout*/) {
    return BlobClient(channel).Upload(content, owner);
  });
}

absl::StatusOr<std::string> CoordinatorLink::Download(const std::string& owner,
                                                      const std::string& digest) {
  return Persist(dialer_, [&](const Channel& channel, absl::Duration /*timeout*/) {
    return BlobClient(channel).Download(digest, owner);
  });
}

}  // namespace erode
