#include "client/attend.h"

#include <iostream>

#include "client/display/describe.h"
#include "client/display/progress.h"
#include "client/follow.h"
#include "client/stop_signal.h"
#include "common/status.h"

namespace erode {
namespace {

// How long an obstacle may last before this command asks whether its workers are of any use.
constexpr absl::Duration kTimeToConnect = absl::Seconds(3);

// The workers that one command starts for one sweep.
class OwnWorkers {
 public:
  OwnWorkers(Session& session, const PoolOptions& options, Unserved unserved)
      : session_(session), options_(options), unserved_(unserved) {}

  absl::Status Tend(const v1::Sweep& sweep) {
    const bool held_up = !sweep.obstacle().empty();
    if (!pool_.has_value()) {
      const bool wanted =
          NeedsOwnWorkers(session_, options_) || (held_up && unserved_ == Unserved::kStartWorker);
      return wanted ? Start(sweep.id()) : absl::OkStatus();
    }
    ERODE_RETURN_IF_ERROR(pool_->Tend());
    if (!held_up || sweep.workers() > 0) last_hope_ = absl::Now();
    if (session_.HasStandingWorkers() || absl::Now() - last_hope_ < kTimeToConnect)
      return absl::OkStatus();
    return CheckConnected(sweep);
  }

 private:
  absl::Status Start(int64_t sweep_id) {
    ERODE_ASSIGN_OR_RETURN(const Home home, Home::Open());
    ERODE_ASSIGN_OR_RETURN(WorkerPool started,
                           WorkerPool::Start(home, session_.address(), options_, sweep_id));
    pool_.emplace(std::move(started));
    last_hope_ = absl::Now();
    return absl::OkStatus();
  }

  // Fails if the obstacle holds though a worker is connected. One may be slow to start.
  absl::Status CheckConnected(const v1::Sweep& sweep) {
    last_hope_ = absl::Now();
    ERODE_ASSIGN_OR_RETURN(const v1::ListWorkersResponse listed,
                           session_.Call(&Sweeps::ListWorkers, v1::ListWorkersRequest()));
    const auto ours = [&](const v1::WorkerStatus& worker) {
      return worker.start_time().seconds() >= absl::ToUnixSeconds(start_);
    };
    if (std::ranges::none_of(listed.workers(), ours)) return absl::OkStatus();
    ERODE_ASSIGN_OR_RETURN(const v1::GetSweepResponse now, session_.Get(sweep.id()));
    if (now.sweep().obstacle().empty() || now.sweep().workers() > 0) return absl::OkStatus();
    return absl::FailedPreconditionError(
        absl::StrCat("sweep ", sweep.id(), " cannot go on: ", now.sweep().obstacle()));
  }

  Session& session_;
  const PoolOptions& options_;
  const Unserved unserved_;
  const absl::Time start_ = absl::Now();
  absl::Time last_hope_;
  std::optional<WorkerPool> pool_;
};

}  // namespace

absl::StatusOr<v1::Sweep> Attend(Session& session, const v1::Sweep& sweep, const PoolOptions& pool,
                                 Unserved unserved) {
  OwnWorkers workers(session, pool, unserved);
  ProgressDisplay progress;
  v1::Sweep latest = sweep;
  const absl::Status status = Follow(session, sweep, [&](const v1::Sweep& now) {
                                latest = now;
                                progress.Show(now);
                                if (stop_signal != 0) return absl::CancelledError();
                                return HasSettled(now) ? absl::OkStatus() : workers.Tend(now);
                              }).status();
  if (stop_signal == 0) ERODE_RETURN_IF_ERROR(status);
  return latest;
}

int Leave(const Session& session, const v1::Sweep& sweep) {
  const bool goes_on = session.HasStandingWorkers() && sweep.state() != v1::Sweep::STATE_PAUSED;
  std::cerr << "Left sweep " << sweep.id() << " at " << DescribeWork(sweep)
            << (goes_on ? "; it goes on" : "")
            << ". Run the same command to pick it up, or `erode cancel " << sweep.id() << "`.\n";
  return StoppedStatus();
}

}  // namespace erode
