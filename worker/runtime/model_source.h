#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

#include "erode/v1/plan.pb.h"
#include "worker/models/model_folder.h"
#include "worker/models/trained_model.h"
#include "worker/planning/planner.h"

namespace erode {

using ReportActivity = std::function<void(std::string_view)>;
using DownloadBlob = std::function<absl::StatusOr<std::string>(const std::string& digest)>;

// Finds the files of a Model's `source`, downloading them if it is a hub id.
absl::StatusOr<LocatedModel> LocateModel(const std::string& source, const ReportActivity& report);

// Opens the model that a study was planned on. Fails if the files are no longer the same, or if
// this build would compute other results than the one that planned it.
absl::StatusOr<ModelFolder> OpenStudiedModel(const v1::Study& study, const ReportActivity& report);

// The same, for a study of a model that a worker trained.
absl::StatusOr<std::unique_ptr<TrainedModel>> OpenStudiedTraining(const v1::Study& study,
                                                                  const DownloadBlob& download);

}  // namespace erode
