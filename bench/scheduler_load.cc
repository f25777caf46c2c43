// Many workers in one process, for scripts/bench. Each has a connection of its own and talks to the
// coordinator through erode-worker's own code, but sleeps where that would compute.
#include <thread>
#include <vector>

#include <absl/log/initialize.h>
#include <absl/time/clock.h>

#include "common/program.h"
#include "common/rpc/channel.h"
#include "worker/runtime/lease_keeper.h"
#include "worker/runtime/outbox.h"

namespace erode {
namespace {

// As large as that of a perplexity run. Every value is the task's id, so that they can be checked.
v1::Outcome OutcomeOf(const v1::Task& task, absl::Duration cost) {
  static const std::vector<std::vector<std::string>> names = {
      {"weights_targeted", "weights_changed", "measured_sigma", "measured_fraction"},
      {"perplexity", "tokens"}};
  v1::Outcome outcome;
  outcome.set_task_id(task.id());
  outcome.set_seconds(absl::ToDoubleSeconds(cost));
  for (const int position : task.wanted_results()) {
    for (const std::string& name : names.at(position)) {
      v1::Metric& metric = *(*outcome.mutable_results())[position].add_metrics();
      metric.set_name(name);
      metric.set_value(static_cast<double>(task.id()));
      metric.set_headline(name == "perplexity");
    }
  }
  return outcome;
}

// Until the profile's sweep has ended.
absl::Status Work(const std::string& server, const v1::ClaimRequest& profile, absl::Duration cost) {
  ERODE_ASSIGN_OR_RETURN(const auto channel, Connect(server));
  Dialer dialer(server, channel);
  CoordinatorLink link(dialer);
  std::atomic<bool> abandon = false;
  LeaseKeeper keeper(link, abandon);
  Outbox outbox(link);
  while (true) {
    const absl::StatusOr<v1::ClaimResponse> response = link.Claim(profile);
    if (IsOutage(response.status())) continue;
    if (!response.ok() || response->sweep_ended()) return response.status();
    if (!response->has_lease()) continue;
    keeper.Hold(response->lease());
    for (const v1::Task& task : response->lease().tasks()) {
      if (!keeper.GoOn()) break;
      absl::SleepFor(cost);
      outbox.Add(response->lease().id(), OutcomeOf(task, cost));
    }
    outbox.Flush();
    keeper.Release();
  }
}

int Main(int argc, char** argv) {
  std::string server;
  int64_t sweep_id = 0;
  int version = 0;
  size_t workers = 0;
  int run_ms = 0;
  CLI::App app("Pretends to do the runs of a sweep that has been planned.", "scheduler_load");
  app.add_option("--server", server)->envname("ERODE_SERVER")->required();
  app.add_option("--sweep", sweep_id)->required();
  app.add_option("--results-version", version)->required();
  app.add_option("--workers", workers)->required();
  app.add_option("--run-ms", run_ms, "How long each run takes");
  if (const auto exit_status = ParseCommandLine(app, argc, argv)) return *exit_status;
  absl::InitializeLog();

  std::vector<absl::Status> ends(workers);
  std::vector<std::jthread> threads;
  for (size_t i = 0; i < workers; ++i) {
    v1::ClaimRequest profile;
    profile.set_worker(absl::StrCat("load-", i));
    profile.set_results_version(version);
    profile.set_device_kind("cpu");
    profile.set_sweep_id(sweep_id);
    threads.emplace_back(
        [&, i, profile] { ends[i] = Work(server, profile, absl::Milliseconds(run_ms)); });
  }
  threads.clear();
  absl::Status status;
  for (const absl::Status& end : ends) status.Update(end);
  return Conclude("scheduler_load", status);
}

}  // namespace
}  // namespace erode

int main(int argc, char** argv) { return erode::GuardMain(erode::Main, argc, argv); }
