#pragma once

#include <map>
#include <utility>
#include <vector>

#include <absl/status/statusor.h>

#include "worker/models/text_cnn.h"
#include "worker/models/trained_model.h"
#include "worker/pipelines/subject.h"

namespace erode {

// A text CNN under study, in fp32 on the CPU. The peaks of undamaged convolutions are cached, which
// changes no bit of any result.
class TextCnnSubject : public Subject {
 public:
  TextCnnSubject(const TrainedModel& model, const EngineOptions& options, EngineProgress& progress);
  ~TextCnnSubject() override { progress().cache_bytes = 0; }

  // The model's outputs, as [texts, outputs]. Only a batch that `recurs` is cached.
  absl::StatusOr<std::vector<float>> Classify(const TextBatch& batch, bool recurs);

  // Shows `visit` what each block makes of each text: a convolution's peaks, or the outputs.
  absl::Status Record(const TextBatch& batch,
                      absl::FunctionRef<void(int block, int text, const float* features)> visit);

  void ForgetActivations() override;

 private:
  const TextCnn network_;
  const int64_t budget_bytes_;
  // By batch and convolution. Every run reads all of them, so none is dropped for another.
  std::map<std::pair<uint64_t, int>, Peaks> intact_;
  // By convolution.
  std::vector<Peaks> fresh_;
};

}  // namespace erode
