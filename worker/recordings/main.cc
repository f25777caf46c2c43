// erode-geometry, which `erode geometry` starts. It is apart from erode-worker because loading
// LibTorch takes longer than measuring most recordings does.
#include <omp.h>

#include "common/cores.h"
#include "common/files.h"
#include "common/geometry_arguments.h"
#include "common/program.h"
#include "worker/recordings/geometry_command.h"

namespace erode {
namespace {

int Main(int argc, char** argv) {
  CLI::App app(kGeometryHelp, "erode-geometry");
  app.set_version_flag("--version", ERODE_VERSION);
  GeometryArguments arguments;
  arguments.AddTo(app);
  if (const auto exit_status = ParseCommandLine(app, argc, argv)) return *exit_status;
  if (const auto cores = CoreLimit(); cores.has_value() && !Environment("OMP_NUM_THREADS")) {
    omp_set_num_threads(*cores);
  }
  return Conclude("erode", PrintGeometry(arguments));
}

}  // namespace
}  // namespace erode

int main(int argc, char** argv) { erode::GuardMain(erode::Main, argc, argv); }
