#include "worker/runtime/worker.h"

#include <malloc.h>
#include <unistd.h>

#include <random>

#include <absl/log/log.h>
#include <absl/time/clock.h>
#include <c10/util/Exception.h>

#include "common/files.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "worker/runtime/plan_task.h"
#include "worker/runtime/run_timer.h"
#include "worker/runtime/train_task.h"

namespace erode {
namespace {

// Less than the 30 seconds for which Slurm and Kubernetes wait after SIGTERM.
constexpr absl::Duration kTimeToSendLastWork = absl::Seconds(20);
// For a run that is past its limit to notice.
constexpr absl::Duration kTimeToGiveUp = absl::Seconds(3);
// An idle limit that is shorter does not end a worker during an outage.
constexpr absl::Duration kOutageToSitOut = absl::Minutes(5);

// Containers may share a host name and a process id.
std::string UniqueName() {
  return absl::StrCat(HostName(), ":", getpid(), ":",
                      absl::Hex(std::random_device()(), absl::kZeroPad8));
}

// Calls `work`, and turns what it throws into an error.
template <typename Work>
std::invoke_result_t<Work> Guarded(Work work) {
  const auto out_of_memory = [](std::string_view kind) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the worker ran out of ", kind,
                     "; give it more, or use shorter inputs or a smaller --cache-mb"));
  };
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return out_of_memory("memory");
  } catch (const c10::OutOfMemoryError&) {
    return out_of_memory("GPU memory");
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

bool IsRefusal(const absl::Status& status) {
  return absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status);
}

}  // namespace

Worker::Worker(Dialer& dialer, WorkerOptions options)
    : options_(std::move(options)),
      link_(dialer),
      laboratory_(options_.engine, progress_, std::bind_front(&CoordinatorLink::Download, &link_),
                  std::bind_front(FindRetrained, std::ref(link_)),
                  std::bind_front(&LeaseKeeper::SetActivity, &keeper_)),
      clinic_(options_.engine, link_, progress_.abandon,
              std::bind_front(&LeaseKeeper::SetActivity, &keeper_)) {
  profile_.set_worker(UniqueName());
  profile_.set_results_version(kResultsVersion);
  profile_.set_device_kind(DeviceKind(options_.engine));
  profile_.set_devices(DeviceNames(options_.engine));
  profile_.set_memory_bytes(options_.memory_bytes);
  profile_.set_sweep_id(options_.sweep_id);
}

absl::Status Worker::Run() {
  while (true) {
    const absl::StatusOr<std::optional<v1::Lease>> claimed = AwaitLease();
    if (!claimed.ok() || !claimed->has_value()) {
      Leave();
      if (!IsRefusal(claimed.status())) return claimed.status();
      return absl::FailedPreconditionError(claimed.status().message());
    }
    const v1::Lease& lease = **claimed;
    keeper_.Hold(lease);
    for (const v1::Task& task : lease.tasks()) {
      if (!keeper_.GoOn()) break;
      if (const absl::Status health = Do(lease, task); !health.ok()) {
        Leave(Summary(health));
        return absl::FailedPreconditionError("this worker is broken: " + Summary(health));
      }
    }
    outbox_.Flush();
    keeper_.Release();
  }
}

void Worker::Leave(const std::string& fault) {
  std::call_once(left_, [&] {
    keeper_.Stop();
    link_.StopClaiming();
    LOG_IF(ERROR, !outbox_.Flush(kTimeToSendLastWork))
        << "no coordinator took the last results, so they will be computed again";
    keeper_.Release();
    link_.Leave(profile_.worker(), fault).IgnoreError();
  });
}

absl::StatusOr<std::optional<v1::Lease>> Worker::AwaitLease() {
  profile_.set_resident_model(laboratory_.resident_model());
  absl::Time answered = absl::Now();
  absl::Time idle_since = answered;
  while (true) {
    absl::StatusOr<v1::ClaimResponse> response = link_.Claim(profile_);
    if (absl::IsCancelled(response.status())) return std::nullopt;
    if (absl::IsUnavailable(response.status())) {
      if (absl::Now() - answered > std::max(options_.idle_limit, kOutageToSitOut)) {
        return At("gave up waiting for the coordinator", response.status());
      }
      LOG_EVERY_N_SEC(WARNING, 30)
          << "waiting for the coordinator: " << response.status().message();
      absl::SleepFor(absl::Milliseconds(250));
      idle_since = absl::Now();
      continue;
    }
    ERODE_RETURN_IF_ERROR(response.status());
    if (response->has_lease()) return std::move(*response->mutable_lease());
    answered = absl::Now();
    if (response->sweep_ended()) {
      LOG(INFO) << "leaving: the sweep has ended";
      return std::nullopt;
    }
    if (answered - idle_since < options_.idle_limit) continue;
    if (options_.sweep_id == 0 || !link_.IsBeingPrepared(options_.sweep_id)) {
      LOG(INFO) << "leaving: no work came";
      return std::nullopt;
    }
    idle_since = answered;
  }
}

absl::Status Worker::Do(const v1::Lease& lease, const v1::Task& task) {
  const bool run = task.kind() == v1::TASK_KIND_RUN;
  const bool plan = task.kind() == v1::TASK_KIND_PLAN;
  const absl::Status status = Guarded([&] {
    if (run) return RunTask(lease, task);
    return plan ? Plan(lease) : Train(lease);
  });
  if (!run) malloc_trim(0);
  if (status.ok() || absl::IsCancelled(status)) return absl::OkStatus();
  const bool bad_input = plan && absl::IsInvalidArgument(status);
  if (!bad_input) {
    laboratory_.Unload();
    clinic_.Unload();
    malloc_trim(0);
    // A task is not to blame for a broken worker, so this comes before the report.
    const absl::Status health = Guarded([&] { return RecoverDevices(options_.engine); });
    LOG_IF(ERROR, !health.ok()) << "task " << task.id() << " is handed back: " << Summary(status);
    ERODE_RETURN_IF_ERROR(health);
  }
  outbox_.Fail(lease.id(), task.id(), status, bad_input);
  return absl::OkStatus();
}

absl::Status Worker::Plan(const v1::Lease& lease) {
  ERODE_ASSIGN_OR_RETURN(v1::Plan plan,
                         DoPlanTask(lease, options_.engine, link_,
                                    std::bind_front(&LeaseKeeper::SetActivity, &keeper_)));
  return outbox_.Deliver([&] { return link_.RecordPlan(lease.tasks(0).id(), std::move(plan)); });
}

absl::StatusOr<v1::StoredModel> Worker::MakeModel(const v1::Lease& lease) {
  ERODE_ASSIGN_OR_RETURN(const auto plan, ParseWhole<v1::TrainPlan>(lease.tasks(0).payload()));
  // Runs of the same study come between retrainings, so the laboratory stays as it is.
  if (plan.has_retraining()) return clinic_.Treat(lease, plan.retraining());
  laboratory_.Unload();
  clinic_.Unload();
  return DoTrainTask(lease, options_.engine, link_, progress_.abandon,
                     std::bind_front(&LeaseKeeper::SetActivity, &keeper_));
}

absl::Status Worker::Train(const v1::Lease& lease) {
  const absl::Time start = absl::Now();
  ERODE_ASSIGN_OR_RETURN(const v1::StoredModel model, MakeModel(lease));
  return outbox_.Deliver([&] {
    v1::Outcome outcome;
    ERODE_ASSIGN_OR_RETURN(*(*outcome.mutable_results())[0].mutable_blob(),
                           link_.Upload(lease.owner(), model.SerializeAsString()));
    outcome.set_task_id(lease.tasks(0).id());
    outcome.set_seconds(absl::ToDoubleSeconds(absl::Now() - start));
    outbox_.Add(lease.id(), std::move(outcome));
    return absl::OkStatus();
  });
}

absl::Status Worker::RunTask(const v1::Lease& lease, const v1::Task& task) {
  const absl::Time start = absl::Now();
  const int64_t tokens = progress_.tokens;
  auto outcome = Guarded([&] { return RunInTime(lease, task); });
  metrics_->ObserveRun(outcome ? outcome->status() : absl::DeadlineExceededError(""),
                       absl::ToDoubleSeconds(absl::Now() - start), progress_.tokens - tokens);
  if (!outcome.has_value()) return absl::OkStatus();
  if (!outcome->ok()) return outcome->status();
  outbox_.Add(lease.id(), **std::move(outcome));
  return absl::OkStatus();
}

std::optional<absl::StatusOr<v1::Outcome>> Worker::RunInTime(const v1::Lease& lease,
                                                             const v1::Task& task) {
  ERODE_RETURN_IF_ERROR(laboratory_.Load(lease, task));
  const absl::Duration limit = absl::Seconds(lease.run_time_limit().seconds()) +
                               absl::Nanoseconds(lease.run_time_limit().nanos());
  if (limit <= absl::ZeroDuration()) return laboratory_.Run(task);
  const absl::Status too_long = absl::DeadlineExceededError(
      absl::StrCat("the run took longer than its time limit of ", absl::FormatDuration(limit)));
  const auto late = [&] {
    progress_.abandon = true;
    outbox_.Fail(lease.id(), task.id(), too_long);
  };
  const auto stuck = [&] {
    LOG(WARNING) << "task " << task.id() << " does not stop, so this worker starts afresh";
    outbox_.Flush();
    Leave();
    options_.restart();
  };
  RunTimer timer(limit, kTimeToGiveUp, late, stuck);
  absl::StatusOr<v1::Outcome> outcome = laboratory_.Run(task);
  if (!timer.Stop() && (outcome.ok() || absl::IsCancelled(outcome.status()))) return std::nullopt;
  return outcome;
}

}  // namespace erode
