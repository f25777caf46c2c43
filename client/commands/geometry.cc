#include "client/commands/commands.h"
#include "client/run_worker.h"
#include "common/geometry_arguments.h"

namespace erode {
namespace {

absl::StatusOr<int> Geometry(const std::string& /*server*/, const GeometryArguments& arguments) {
  return RunProgram("erode-geometry", arguments.Words());
}

}  // namespace

void AddGeometryCommand(CommandLine& line) {
  const auto [command, arguments] = line.Add(line.root(), "geometry", kGeometryHelp, Geometry);
  arguments.AddTo(command);
}

}  // namespace erode
