#include "worker/runtime/plan_task.h"

#include "common/status.h"
#include "worker/data/spec_inputs.h"
#include "worker/planning/planner.h"

namespace erode {

absl::StatusOr<v1::Plan> DoPlanTask(const v1::Lease& lease, const EngineOptions& engine,
                                    CoordinatorLink& link, const ReportActivity& report) {
  const v1::Task& task = lease.tasks(0);
  const DataRoots granted({lease.data_roots().begin(), lease.data_roots().end()});
  const DownloadBlob download = std::bind_front(&CoordinatorLink::Download, &link, lease.owner());
  SpecInputs inputs(download, granted);
  v1::SweepSpec spec = lease.spec();
  // Only a sweep's first plan reads the inputs.
  if (task.payload().empty()) ERODE_RETURN_IF_ERROR(inputs.ListInPlace(spec));

  // The planner is done with one model before it locates the next.
  DataRoots model_roots;
  const Confinement confined(&model_roots);
  const auto locate = [&](const std::string& source) -> absl::StatusOr<LocatedModel> {
    ERODE_ASSIGN_OR_RETURN(const ModelSite site, LocateModel(source, granted, report));
    model_roots = site.roots;
    return site.model;
  };
  return PlanSweep(spec, task.payload(),
                   {DeviceKind(engine), inputs, locate,
                    std::bind_front(&CoordinatorLink::Upload, &link, lease.owner()), download,
                    [&] { return link.Prerequisites(task.id()); }, lease.dry_run(), engine});
}

}  // namespace erode
