#pragma once

#include <memory>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/types/span.h>

#include "erode/v1/plan.pb.h"
#include "erode/v1/task.pb.h"
#include "worker/pipelines/pipeline.h"
#include "worker/pipelines/subject.h"

namespace erode {

// Raise this whenever a change alters any result's value, so that older results are not reused.
// tests/worker/pipelines/golden.json holds the values of this version.
inline constexpr int32_t kResultsVersion = 1;

// A study, ready to do its runs.
class Experiment {
 public:
  static absl::StatusOr<std::unique_ptr<Experiment>> Load(v1::Study study);

  // Damages `subject` and gives the results at the `wanted` positions: 0 is the damage that landed,
  // and the study's evaluations follow. If the damage is undefined, so are they. After them comes
  // the history of a trained model.
  absl::StatusOr<v1::Outcome> Run(Subject& subject, const v1::Damage& point,
                                  absl::Span<const int32_t> wanted) const;

  const v1::Study& study() const { return study_; }

 private:
  explicit Experiment(v1::Study study) : study_(std::move(study)) {}

  const v1::Study study_;
  std::vector<std::unique_ptr<Evaluator>> evaluators_;
};

}  // namespace erode
