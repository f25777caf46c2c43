#pragma once

#include <memory>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/training.pb.h"
#include "worker/models/model.h"

namespace erode {

// A model whose fp32 weights are in memory that something else owns.
class ModelView : public Model {
 public:
  // Until View is called it has no weights, which is enough to resolve damage against.
  explicit ModelView(Anatomy anatomy) : anatomy_(std::move(anatomy)) {}

  // Gives the next tensor its values.
  void View(std::span<const std::byte> bytes) {
    tensors_.push_back({"F32", v1::DTYPE_FP32, anatomy_.tensors[tensors_.size()].shape, bytes});
  }

  const Anatomy& anatomy() const override { return anatomy_; }
  const StoredTensor& pristine(int tensor) const override { return tensors_.at(tensor); }

 private:
  Anatomy anatomy_;
  std::vector<StoredTensor> tensors_;
};

// What a train task made.
class TrainedModel : public ModelView {
 public:
  // Fails unless the tensors fit the anatomy.
  static absl::StatusOr<std::unique_ptr<TrainedModel>> Open(v1::StoredModel stored,
                                                            Anatomy anatomy);

  TrainedModel(TrainedModel&&) = delete;

  const v1::StoredModel& stored() const { return stored_; }

 private:
  TrainedModel(v1::StoredModel stored, Anatomy anatomy)
      : ModelView(std::move(anatomy)), stored_(std::move(stored)) {}

  const v1::StoredModel stored_;
};

}  // namespace erode
