#include "client/commands/command_line.h"

#include <algorithm>
#include <iostream>

#include <absl/log/initialize.h>

#include "client/session.h"
#include "common/program.h"

namespace erode {

CommandLine::CommandLine(const std::string& version)
    : root_("Damages neural networks on purpose, and measures their decline.", "erode") {
  root_.set_version_flag("--version", version);
  root_.require_subcommand(1);
  root_.fallthrough();
  root_
      .add_option("--server", server_,
                  "A coordinator, as HOST:PORT or unix:PATH. Default: local mode")
      ->envname("ERODE_SERVER");
}

CLI::App& CommandLine::Register(CLI::App& parent, const std::string& name, const std::string& help,
                                Handler handler) {
  return *parent.add_subcommand(name, help)->callback([this, handler = std::move(handler)] {
    chosen_ = handler;
  });
}

absl::StatusOr<int> CommandLine::InSession(
    absl::FunctionRef<absl::StatusOr<int>(Session&)> handler) const {
  ERODE_ASSIGN_OR_RETURN(const auto session, Session::Open(server_));
  return handler(*session);
}

int CommandLine::Run(int argc, char** argv) {
  char** const end = argv + argc;
  if (char** mark = std::find(argv, end, std::string_view("--")); mark != end)
    passed_on_.assign(mark + 1, end);
  if (const auto exit_status = ParseCommandLine(root_, argc, argv)) return *exit_status;
  absl::InitializeLog();
  const absl::StatusOr<int> exit_status = chosen_();
  if (!exit_status.ok()) return Conclude("erode", exit_status.status());
  return std::cout.flush() ? *exit_status
                           : Conclude("erode", absl::DataLossError("cannot write the output"));
}

}  // namespace erode
