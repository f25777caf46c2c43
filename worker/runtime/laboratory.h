#pragma once

#include <memory>
#include <string>

#include <absl/status/statusor.h>

#include "erode/v1/task.pb.h"
#include "worker/pipelines/experiment.h"
#include "worker/runtime/model_source.h"

namespace erode {

// Does run tasks, keeping the latest model and study loaded for the next. Not thread-safe.
class Laboratory {
 public:
  Laboratory(EngineOptions options, EngineProgress& progress, DownloadBlob download,
             ReportActivity report)
      : options_(std::move(options)),
        progress_(progress),
        download_(std::move(download)),
        report_(std::move(report)) {}

  // After a failure, other than being abandoned, the next run starts from nothing.
  absl::StatusOr<v1::Outcome> Run(const v1::Task& task);

  // Frees the resident model.
  void Unload();

  // Empty if no model is resident.
  const std::string& resident_model() const { return model_key_; }

 private:
  absl::StatusOr<v1::Outcome> RunOrThrow(const v1::Task& task);
  absl::Status LoadStudy(const std::string& digest);
  absl::Status LoadModel(const v1::Study& study);

  const EngineOptions options_;
  EngineProgress& progress_;
  const DownloadBlob download_;
  const ReportActivity report_;

  std::string model_key_;
  std::unique_ptr<Model> model_;
  std::unique_ptr<Subject> subject_;
  std::string study_digest_;
  std::unique_ptr<Experiment> experiment_;
};

}  // namespace erode
