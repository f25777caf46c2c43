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
  // Gives the digest of the weights that the retraining before a task gave.
  using FindRetrained = std::function<absl::StatusOr<std::string>(int64_t task_id)>;

  Laboratory(EngineOptions options, EngineProgress& progress, Download download,
             FindRetrained find_retrained, ReportActivity report)
      : options_(std::move(options)),
        progress_(progress),
        download_(std::move(download)),
        find_retrained_(std::move(find_retrained)),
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
  // Makes the study's model resident, or the retrained one in its place.
  absl::Status ProvideModel(const v1::Study& study);
  bool IsResident(const v1::Study& study, const std::string& origin) const;
  absl::Status LoadModel(const v1::Study& study, const std::string& trained);
  void UnloadModel();

  const EngineOptions options_;
  EngineProgress& progress_;
  const Download download_;
  const FindRetrained find_retrained_;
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
  // The digest of the weights that the task starts from, if they were retrained.
  std::string retrained_;
};

}  // namespace erode
