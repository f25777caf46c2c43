#include "client/commands/options.h"

#include <utf8_validity.h>

#include <absl/time/time.h>

#include "common/text.h"

namespace erode {
namespace {

constexpr absl::Duration kLongestTimeLimit = absl::Hours(24 * 365);

void SetTimeLimit(const std::string& text, google::protobuf::Duration& limit) {
  absl::Duration duration;
  if (!absl::ParseDuration(text, &duration) || duration < absl::Milliseconds(1) ||
      duration > kLongestTimeLimit) {
    throw CLI::ValidationError("--time-limit",
                               "expected a time such as 90s, 10m or 1h30m, of at most a year");
  }
  limit.set_seconds(absl::IDivDuration(duration, absl::Seconds(1), &duration));
  limit.set_nanos(static_cast<int32_t>(absl::ToInt64Nanoseconds(duration)));
}

}  // namespace

CLI::Validator ValidText() {
  const auto fault = [](const std::string& text) -> std::string {
    return utf8_range::IsStructurallyValid(text) ? "" : Quoted(text) + " is not UTF-8";
  };
  return {fault, ""};
}

void AddSweepId(CLI::App& command, int64_t& id) {
  command.add_option("SWEEP", id, "A sweep's id")->required();
}

void AddJsonFlag(CLI::App& command, bool& json) { command.add_flag("--json", json, "Print JSON"); }

void AddOverrides(CLI::App& command, std::vector<std::string>& overrides) {
  command.add_option("--set", overrides, "Change the spec, as in grid.sigma=[0.1,0.2]")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
}

void AddSweepOptions(CLI::App& command, v1::SweepOptions& options) {
  const std::string group = "Sharing";
  command
      .add_option_function<int>(
          "--priority", [&](int value) { options.set_priority(value); },
          "Among your sweeps, the highest goes first. Default: 0")
      ->check(CLI::Range(-1000, 1000))
      ->group(group);
  command
      .add_option_function<int>(
          "--max-workers", [&](int value) { options.set_max_workers(value); },
          "Use at most this many workers at once. Default: 0, for no cap")
      ->check(CLI::Range(0, 1'000'000))
      ->group(group);
  command
      .add_option_function<std::string>(
          "--time-limit",
          [&](const std::string& text) { SetTimeLimit(text, *options.mutable_run_time_limit()); },
          "A run that takes longer fails, as in 90s or 1h30m")
      ->type_name("DURATION")
      ->group(group);
  command
      .add_option("--device-kind", *options.mutable_device_kind(),
                  "Where the runs go. Default: where it is planned")
      ->check(CLI::IsMember({"cpu", "cuda"}))
      ->group(group);
}

void AddPoolOptions(CLI::App& command, PoolOptions& pool) {
  const std::string group = "Workers on this machine";
  command
      .add_option("--workers", pool.workers, "How many to start. Default: one for each --device")
      ->check(CLI::Range(0, 1024))
      ->group(group);
  command
      .add_option("--device", pool.devices,
                  "A worker's devices: cpu, cuda:0 or cuda:0,cuda:1. Repeat it for more workers")
      ->allow_extra_args(false)
      ->group(group);
  command.add_option("--threads", pool.threads, "For each worker. Default: its share of the cores")
      ->check(CLI::Range(1, 4096))
      ->group(group);
  command
      .add_option("--cache-mb", pool.cache_mb, "Each worker's MiB for activations. Default: 512")
      ->check(CLI::Range(0, 1 << 30))
      ->group(group);
  command
      .add_option("--memory-mb", pool.memory_mb,
                  "Each worker takes only runs that fit in this. Default: what its devices hold")
      ->check(CLI::Range(1, 1 << 30))
      ->group(group);
}

CLI::Option& AddSlurmOptions(const CommandLine& line, CLI::App& command, const std::string& name,
                             SlurmOptions& slurm) {
  CLI::Option* workers =
      command.add_option(name, slurm.workers, "Start this many workers for it through Slurm")
          ->check(CLI::Range(1, 100'000));
  command.add_option("--idle-seconds", slurm.idle_seconds, "When an idle Slurm worker leaves")
      ->check(CLI::Range(1, 1'000'000))
      ->capture_default_str()
      ->needs(workers);
  const auto pass_on = [&](const std::vector<std::string>& words) {
    if (words.empty() || !words.front().starts_with('-')) {
      throw CLI::ValidationError("expected options of sbatch, after --");
    }
    slurm.sbatch = line.passed_on();
  };
  command
      .add_option_function<std::vector<std::string>>("SBATCH", pass_on,
                                                     "After --, options for sbatch")
      ->needs(workers);
  return *workers;
}

}  // namespace erode
