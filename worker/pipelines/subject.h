#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <absl/functional/function_ref.h>

#include "worker/erosion/damage.h"
#include "worker/models/model.h"
#include "worker/pipelines/engine.h"

namespace at {
class Tensor;
}  // namespace at

namespace erode {

// The model under study: one working copy of the weights, spread over the devices, that takes one
// damage after another. Each architecture adds what its models can do. Not thread-safe. LibTorch's
// exceptions pass through, after which the subject must be discarded.
class Subject {
 public:
  virtual ~Subject();

  // Rewrites, from the pristine copy, each tensor that this damage or the one before it touches.
  DamageTally Apply(const Damage& damage);

  // Whether the damage calls for fresh noise for each input. If so, call Redraw before each.
  bool redraws() const { return damage_.has_value() && damage_->Redraws(); }

  // Applies the same damage, with the noise that belongs to the input of this number.
  void Redraw(uint32_t input);

  // Calls `use` with the pristine weights in place, and then puts the damage back.
  absl::Status WhileIntact(absl::FunctionRef<absl::Status()> use);

  // Frees what was cached about the inputs so far, for when they will not come again.
  virtual void ForgetActivations() {}

  // Whether the run is no longer wanted. Long work between forward passes should then stop.
  bool abandoned() const { return progress_.abandon; }

  const Model& model() const { return model_; }
  v1::Dtype dtype() const { return dtype_; }

 protected:
  // `model` and `progress` must outlive it. It has no weights until Apply is called.
  Subject(const Model& model, v1::Dtype dtype, const EngineOptions& options,
          EngineProgress& progress);

  // Is called whenever Apply has rewritten weights.
  virtual void WeightsChanged() {}

  // These are indexed as in the model's anatomy.
  const std::vector<at::Tensor>& weights() const { return weights_; }
  const std::vector<bool>& pristine() const { return pristine_; }

  int FirstDamagedBlock() const { return damage_.has_value() ? damage_->FirstDamagedBlock() : 0; }
  EngineProgress& progress() const { return progress_; }

 private:
  const Model& model_;
  const v1::Dtype dtype_;
  EngineProgress& progress_;
  std::vector<at::Tensor> weights_;
  std::vector<bool> pristine_;
  std::optional<Damage> damage_;
};

}  // namespace erode
