#pragma once

#include <memory>
#include <string>

#include <absl/status/statusor.h>

#include "erode/v1/task.pb.h"
#include "worker/pipelines/experiment.h"
#include "worker/runtime/model_source.h"

namespace erode {

// Does run tasks, keeping the latest model and study loaded for the next. A pretrained model stays
// for any owner who may read its files; a study or a trained model only for its own. Not
// thread-safe. LibTorch's exceptions pass through. After one, or an error other than kCancelled,
// call Unload.
class Laboratory {
 public:
  using Download = std::function<absl::StatusOr<std::string>(const std::string& owner,
                                                             const std::string& digest)>;

  Laboratory(EngineOptions options, EngineProgress& progress, Download download,
             ReportActivity report)
      : options_(std::move(options)),
        progress_(progress),
        download_(std::move(download)),
        report_(std::move(report)) {}

  // Makes ready what a task of the lease needs.
  absl::Status Load(const v1::Lease& lease, const v1::Task& task);

  // Does the task that was just loaded.
  absl::StatusOr<v1::Outcome> Run(const v1::Task& task);

  // Frees the resident model.
  void Unload();

  // Empty if no model is resident.
  const std::string& resident_model() const { return model_key_; }

 private:
  absl::Status LoadStudy(const std::string& digest);
  bool IsResident(const v1::Study& study, const std::string& origin) const;
  absl::Status LoadModel(const v1::Study& study, const DownloadBlob& download);

  const EngineOptions options_;
  EngineProgress& progress_;
  const Download download_;
  const ReportActivity report_;

  std::string owner_;
  std::vector<std::string> granted_;
  // Of the study's model. It lets nothing be read if that is a trained one.
  ModelSite site_;
  // The resident model's source, or its owner and blob.
  std::string origin_;
  std::string model_key_;
  std::unique_ptr<Model> model_;
  std::unique_ptr<Subject> subject_;
  std::string study_digest_;
  std::unique_ptr<Experiment> experiment_;
  v1::RunPlan plan_;
};

}  // namespace erode
