#include "worker/runtime/worker.h"

#include <malloc.h>
#include <unistd.h>

#include <absl/log/log.h>
#include <absl/time/clock.h>

#include "common/files.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/data/uploaded_inputs.h"
#include "worker/planning/planner.h"
#include "worker/runtime/train_task.h"

namespace erode {
namespace {

// Runs that finish sooner than this share a transaction.
constexpr absl::Duration kRecordEvery = absl::Milliseconds(50);

}  // namespace

Worker::Worker(const std::shared_ptr<grpc::Channel>& channel, const EngineOptions& options,
               int64_t sweep_id)
    : link_(channel),
      laboratory_(options, progress_, std::bind_front(&CoordinatorLink::Download, &link_),
                  std::bind_front(&LeaseKeeper::SetActivity, &keeper_)) {
  profile_.set_worker(absl::StrCat(HostName(), ":", getpid()));
  profile_.set_results_version(kResultsVersion);
  profile_.set_device_kind(options.device.substr(0, options.device.find(':')));
  profile_.set_sweep_id(sweep_id);
}

absl::Status Worker::Run() {
  while (true) {
    profile_.set_resident_model(laboratory_.resident_model());
    ERODE_ASSIGN_OR_RETURN(const std::optional<v1::Lease> lease, link_.Claim(profile_));
    if (!lease.has_value()) continue;
    if (!keeper_.Hold(*lease)) return absl::OkStatus();
    if (const v1::Task& task = lease->tasks(0); task.kind() == v1::TASK_KIND_RUN) {
      RunShard(*lease);
    } else {
      const bool plan = task.kind() == v1::TASK_KIND_PLAN;
      const absl::Status status = Catching(absl::StatusCode::kInternal,
                                           [&] { return plan ? Plan(*lease) : Train(*lease); });
      if (!status.ok() && !absl::IsCancelled(status)) {
        Fail(*lease, task.id(), status, plan && absl::IsInvalidArgument(status));
      }
      malloc_trim(0);
    }
    if (!keeper_.Release()) return absl::OkStatus();
  }
}

absl::Status Worker::Plan(const v1::Lease& lease) {
  const v1::Task& task = lease.tasks(0);
  const ReportActivity report = std::bind_front(&LeaseKeeper::SetActivity, &keeper_);
  UploadedInputs inputs(std::bind_front(&CoordinatorLink::Download, &link_));
  const PlanningHost host{profile_.device_kind(),
                          inputs,
                          [&](const std::string& source) { return LocateModel(source, report); },
                          std::bind_front(&CoordinatorLink::Upload, &link_),
                          std::bind_front(&CoordinatorLink::Download, &link_),
                          [&] { return link_.Prerequisites(task.id()); },
                          lease.dry_run()};
  ERODE_ASSIGN_OR_RETURN(v1::Plan plan, PlanSweep(lease.spec(), task.payload(), host));
  return link_.RecordPlan(task.id(), std::move(plan));
}

absl::Status Worker::Train(const v1::Lease& lease) {
  laboratory_.Unload();
  v1::RecordOutcomesRequest finished;
  ERODE_ASSIGN_OR_RETURN(*finished.add_outcomes(),
                         DoTrainTask(lease.id(), lease.tasks(0), link_, progress_.abandon,
                                     std::bind_front(&LeaseKeeper::SetActivity, &keeper_)));
  return link_.RecordOutcomes(finished);
}

void Worker::RunShard(const v1::Lease& lease) {
  v1::RecordOutcomesRequest finished;
  absl::Time recorded = absl::Now();
  for (const v1::Task& task : lease.tasks()) {
    if (progress_.abandon) break;
    const absl::Time start = absl::Now();
    const int64_t tokens = progress_.tokens;
    absl::StatusOr<v1::Outcome> outcome = laboratory_.Run(task);
    metrics_->ObserveRun(outcome.status(), absl::ToDoubleSeconds(absl::Now() - start),
                         progress_.tokens - tokens);
    if (outcome.ok()) {
      *finished.add_outcomes() = *std::move(outcome);
    } else if (!absl::IsCancelled(outcome.status())) {
      Fail(lease, task.id(), outcome.status());
    }
    if (absl::Now() - recorded >= kRecordEvery) {
      Record(lease, finished);
      recorded = absl::Now();
    }
  }
  Record(lease, finished);
}

void Worker::Record(const v1::Lease& lease, v1::RecordOutcomesRequest& finished) {
  if (finished.outcomes().empty()) return;
  if (const absl::Status status = link_.RecordOutcomes(finished); !status.ok()) {
    for (const v1::Outcome& outcome : finished.outcomes()) Fail(lease, outcome.task_id(), status);
  }
  finished.Clear();
}

void Worker::Fail(const v1::Lease& lease, int64_t task_id, const absl::Status& error,
                  bool bad_input) {
  // LibTorch's messages go on with a stack trace.
  const std::string message = Printable(error.message().substr(0, error.message().find('\n')));
  LOG(WARNING) << "task " << task_id << " failed: " << message;
  v1::ReportFailureRequest failure;
  failure.set_lease_id(lease.id());
  failure.set_task_id(task_id);
  failure.set_message(message);
  failure.set_bad_input(bad_input);
  const absl::Status reported = link_.ReportFailure(failure);
  LOG_IF(ERROR, !reported.ok()) << "could not report that: " << reported;
}

}  // namespace erode
