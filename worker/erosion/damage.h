#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/plan.pb.h"
#include "erode/v1/results.pb.h"
#include "worker/erosion/rewrite.h"
#include "worker/erosion/selection.h"
#include "worker/models/model.h"

namespace at {
class Tensor;
}  // namespace at

namespace erode {

// One point of the grid, resolved against a model. The damage to a weight is a pure function of
// the seed, each method and its place in the combination, the tensor's name, the weight's index
// and the step.
class Damage {
 public:
  // `model` must outlive the result, and `label` names it in errors. Layers that give one of the
  // methods nothing to damage are an error.
  static absl::StatusOr<Damage> Resolve(const v1::Damage& point, const Model& model,
                                        std::string_view label);

  bool Touches(int tensor) const;

  // Whether some of the noise is drawn afresh for each input. Resolve gives that of input 0.
  bool Redraws() const;
  Damage WithDraw(uint32_t input) const;
  uint32_t draw() const { return draw_; }

  // Blocks below this one compute what the intact model's do. It is 0 if embeddings are damaged,
  // and the number of blocks if no block is.
  int FirstDamagedBlock() const;

  // The methods, their options and all that each one damages, for hashing. That of a course has
  // its doses too.
  std::string DescribeTargets() const;

  // Fills `output` with the tensor, damaged if it is touched, as `dtype`.
  DamageTally Write(int tensor, v1::Dtype dtype, std::byte* output) const;
  // The same for a contiguous `output` of that type on any device, which generates the damage.
  DamageTally Write(int tensor, v1::Dtype dtype, const at::Tensor& output) const;

  // Sets `flags` to whether each weight of the tensor has been removed or has decayed, in this or
  // an earlier step, and counts those. With none, it may leave `flags` empty.
  int64_t FindInjured(int tensor, std::vector<uint8_t>& flags) const;

  // The `damage` result. It is undefined if rounding to `dtype` spoiled the noise.
  v1::Result Report(const DamageTally& tally, v1::Dtype dtype) const;

 private:
  // All that is done to one tensor. If there is a scope, the edits touch only what it marks.
  struct Edits {
    const AxisMask* scope_or_null() const { return scope.has_value() ? &*scope : nullptr; }

    std::vector<TensorEdit> list;
    std::optional<AxisMask> scope;
  };

  // A step of a course, or else all of the damage.
  struct Step {
    Dose dose;
    // For each erosion.
    std::vector<Selection> targets;
  };

  Damage(v1::Damage point, const Model& model) : point_(std::move(point)), model_(&model) {}

  absl::Status AddStep(const Dose& dose, const v1::LayerSubset& layers, std::string_view label);
  absl::Status AddCourse(std::string_view label);

  // Of the steps from `first_step` on.
  Edits EditsOf(int tensor, size_t first_step) const;

  v1::Damage point_;
  const Model* model_;
  uint32_t draw_ = 0;
  // For each erosion.
  std::vector<const ErosionMethod*> methods_;
  std::vector<Step> steps_;
};

}  // namespace erode
