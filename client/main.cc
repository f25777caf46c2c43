// erode: the command line.
#include <CLI/CLI.hpp>
#include <absl/log/initialize.h>
#include <absl/strings/str_replace.h>

#include "client/axes.h"
#include "client/commands/command_line.h"
#include "client/commands/commands.h"
#include "common/program.h"

namespace erode {

void AddCredentialCommands(CommandLine& line, CLI::App& admin);

namespace {

using Handler = absl::StatusOr<int> (*)(const Arguments&);

class Grammar {
 public:
  Grammar() {
    AddCredentialCommands(line_, CommandLine::AddFamily(app_, "admin", "Set up a cluster"));
    AddLaunching();
    AddInspecting();
    AddTranscripts();
    AddPool(Add("up", "Keep the local service and its workers running", UpCommand));
    Add("down", "Stop the local service", DownCommand);
    AddPool(*Add("supervise", "", SuperviseCommand).group(""));
  }

  int Run(int argc, char** argv) { return line_.Run(argc, argv); }

 private:
  struct Choice {
    Handler handler;
    Arguments* arguments;
  };

  static absl::StatusOr<int> Dispatch(const std::string& server, const Choice& choice) {
    choice.arguments->server = server;
    return choice.handler(*choice.arguments);
  }

  CLI::App& Add(const std::string& name, const std::string& help, Handler handler) {
    const auto [command, choice] = line_.Add(app_, name, help, Dispatch);
    choice = {handler, &arguments_};
    return command;
  }

  void AddPool(CLI::App& command) {
    PoolOptions& pool = arguments_.pool;
    command.add_option("--workers", pool.workers, "Workers to start. Default: one for each device")
        ->check(CLI::Range(0, 1024));
    command.add_option("--device", pool.devices, "cpu, or GPUs such as cuda:0; repeat it for more")
        ->allow_extra_args(false);
    command
        .add_option("--threads", pool.threads, "For each worker. Default: its share of the cores")
        ->check(CLI::Range(1, 4096));
    command
        .add_option("--cache-mb", pool.cache_mb, "Each worker's MiB for activations. Default: 512")
        ->check(CLI::Range(0, 1 << 30));
    if (command.get_name() == "run") return;
    command
        .add_option(
            "--metrics-port", pool.metrics_port,
            "Serve /metrics on loopback: the coordinator here, and workers on the next ports")
        ->check(CLI::Range(1, 64000));
  }

  void AddLaunching() {
    CLI::App& run = Add("run", "Do a sweep and show its results", RunCommand);
    CLI::App& submit = Add("submit", "Queue a sweep and print its id", SubmitCommand);
    for (CLI::App* command : {&run, &submit}) {
      command->add_option("SPEC", arguments_.spec, "A YAML or JSON file")->required();
      command
          ->add_option("--set", arguments_.overrides, "Change the spec, as in grid.sigma=[0.1,0.2]")
          ->type_name("KEY=VALUE")
          ->allow_extra_args(false);
      command->add_flag("--no-reuse", arguments_.no_reuse,
                        "Compute results that are already stored");
      command->add_flag("--dry-run", arguments_.dry_run, "List the runs and tensors, and stop");
    }
    run.add_option("-o,--output", arguments_.output, "Export the results to this folder");
    AddPool(run);
  }

  void AddInspecting() {
    CLI::App& watch = Add("watch", "Follow a sweep to its end", WatchCommand);
    CLI::App& list = Add("list", "List sweeps, newest first", ListCommand);
    CLI::App& show = Add("show", "Show a sweep's state and results", ShowCommand);
    CLI::App& cancel = Add("cancel", "Stop a sweep, keeping its finished runs", CancelCommand);
    CLI::App& export_sweep =
        Add("export", "Write a sweep's results and transcripts to files", ExportCommand);
    for (CLI::App* command : {&watch, &show, &cancel, &export_sweep}) {
      command->add_option("SWEEP", arguments_.id, "A sweep's id")->required();
    }
    for (CLI::App* command : {&watch, &list, &show})
      command->add_flag("--json", arguments_.json, "Print JSON");
    list.add_option("--limit", arguments_.limit, "How many")
        ->check(CLI::PositiveNumber)
        ->capture_default_str();
    show.add_flag("--runs", arguments_.list_runs, "List each run");
    export_sweep.add_option("-o,--output", arguments_.output, "The folder")->required();

    CLI::App& checkpoint =
        Add("checkpoint", "Write a run's damaged model for transformers", CheckpointCommand);
    checkpoint.add_option("RUN", arguments_.id, "A run's id, from `show --runs` or metrics.csv")
        ->required();
    checkpoint.add_option("DIR", arguments_.output, "A new or empty folder")->required();
  }

  void AddTranscripts() {
    CLI::App& command = Add("transcripts", "Print what a sweep's models wrote", TranscriptsCommand);
    command.add_option("SWEEP", arguments_.id, "A sweep's id")->required();
    command.add_flag("--json", arguments_.json, "Print the lines of transcripts.jsonl");
    const auto add_filter = [&](const std::string& name, const std::string& help) {
      command
          .add_option("--" + absl::StrReplaceAll(name, {{"_", "-"}}), arguments_.filters[name],
                      help)
          ->allow_extra_args(false)
          ->group("Filters (repeat one to allow several values)");
    };
    add_filter("item", "An item's id. Shows its responses side by side");
    add_filter("symptom", "A symptom, such as loop, or none");
    add_filter("dose", "A number or a range A..B, on any axis of doses. 0 is the intact model");
    for (const std::string& axis : AxisNames()) add_filter(axis, "A value of this axis");
    add_filter("run", "A run's id");
    add_filter("evaluation", "An evaluation's name");
  }

  CommandLine line_{ERODE_VERSION};
  CLI::App& app_ = line_.root();
  Arguments arguments_;
};

int Main(int argc, char** argv) { return Grammar().Run(argc, argv); }

}  // namespace
}  // namespace erode

int main(int argc, char** argv) { return erode::GuardMain(erode::Main, argc, argv); }
