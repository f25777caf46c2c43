#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

#include "common/data_roots.h"
#include "erode/v1/plan.pb.h"
#include "worker/models/model_folder.h"
#include "worker/models/trained_model.h"
#include "worker/planning/planner.h"

namespace erode {

using ReportActivity = std::function<void(std::string_view)>;
using DownloadBlob = std::function<absl::StatusOr<std::string>(const std::string& digest)>;

struct ModelSite {
  LocatedModel model;
  // What to confine the reading of its files to.
  DataRoots roots;
};

// Finds the files of a Model's `source`: a folder under `granted`, or a hub id, which it downloads.
absl::StatusOr<ModelSite> LocateModel(const std::string& source, const DataRoots& granted,
                                      const ReportActivity& report);

// Downloads and checks a study. Fails if this build would compute other results than the one that
// planned it.
absl::StatusOr<v1::Study> FetchStudy(const std::string& digest, const DownloadBlob& download);

// Opens the model that a study was planned on. Fails if the files are no longer the same.
absl::StatusOr<ModelFolder> OpenStudiedModel(const v1::Study& study, const ModelSite& site);

// Downloads and checks a model that a worker trained or retrained.
absl::StatusOr<std::unique_ptr<TrainedModel>> FetchTrainedModel(const std::string& digest,
                                                                const DownloadBlob& download);

}  // namespace erode
