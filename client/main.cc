// erode: the command line.
#include "client/commands/commands.h"
#include "common/program.h"

namespace erode {
namespace {

int Main(int argc, char** argv) {
  CommandLine line(ERODE_VERSION);
  AddLaunchCommands(line);
  AddInspectCommands(line);
  AddControlCommands(line);
  AddResultCommands(line);
  AddTranscriptsCommand(line);
  AddGeometryCommand(line);
  AddNodeCommands(line);
  AddScheduleCommands(line);
  AddLocalCommands(line);
  CLI::App& admin = CommandLine::AddFamily(line.root(), "admin", "Set up a cluster and its users");
  AddCredentialCommands(line, admin);
  AddAccountCommands(line, admin);
  return line.Run(argc, argv);
}

}  // namespace
}  // namespace erode

int main(int argc, char** argv) { return erode::GuardMain(erode::Main, argc, argv); }
