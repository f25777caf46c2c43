#pragma once

#include <functional>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

#include "erode/v1/plan.pb.h"
#include "worker/models/model_folder.h"
#include "worker/planning/planner.h"

namespace erode {

using ReportActivity = std::function<void(std::string_view)>;

// Finds the files of a Model's `source`, downloading them if it is a hub id.
absl::StatusOr<LocatedModel> LocateModel(const std::string& source, const ReportActivity& report);

// Opens the model that a study was planned on. Fails if the files are no longer the same, or if
// this build would compute other results than the one that planned it.
absl::StatusOr<ModelFolder> OpenStudiedModel(const v1::Study& study, const ReportActivity& report);

}  // namespace erode
