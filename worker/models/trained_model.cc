#include "worker/models/trained_model.h"

#include <algorithm>

namespace erode {

absl::StatusOr<std::unique_ptr<TrainedModel>> TrainedModel::Open(v1::StoredModel stored,
                                                                 Anatomy anatomy) {
  const auto fits = [](const std::string& bytes, const TensorInfo& tensor) {
    return bytes.size() == tensor.size() * sizeof(float);
  };
  if (!std::ranges::equal(stored.tensors(), anatomy.tensors, fits)) {
    return absl::DataLossError("a trained model's tensors do not fit its architecture");
  }
  std::unique_ptr<TrainedModel> model(new TrainedModel(std::move(stored), std::move(anatomy)));
  for (const std::string& bytes : model->stored_.tensors()) {
    model->View(std::as_bytes(std::span(bytes)));
  }
  return model;
}

}  // namespace erode
