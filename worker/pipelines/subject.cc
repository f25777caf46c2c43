#include "worker/pipelines/subject.h"

#include <ATen/ops/empty.h>
#include <c10/core/InferenceMode.h>

#include "worker/models/memory.h"
#include "worker/models/tensors.h"

namespace erode {

Subject::Subject(const Model& model, v1::Dtype dtype, const EngineOptions& options,
                 EngineProgress& progress)
    : model_(model),
      dtype_(dtype),
      progress_(progress),
      pristine_(model.anatomy().tensors.size(), false) {
  const c10::InferenceMode inference;
  const at::TensorOptions kind = at::device(at::Device(options.device)).dtype(ScalarTypeOf(dtype));
  for (const TensorInfo& tensor : model.anatomy().tensors) {
    weights_.push_back(AllocateResident(tensor.shape, kind));
  }
}

Subject::~Subject() = default;

DamageTally Subject::Apply(const Damage& damage) {
  const c10::InferenceMode inference;
  DamageTally tally;
  for (int index = 0; index < std::ssize(pristine_); ++index) {
    if (pristine_[index] && !damage.Touches(index)) continue;
    const at::Tensor& weight = weights_[index];
    const at::Tensor staged =
        weight.is_cpu() ? weight : at::empty(weight.sizes(), weight.options().device(at::kCPU));
    tally += damage.Write(index, dtype_, static_cast<std::byte*>(staged.mutable_data_ptr()));
    if (!weight.is_cpu()) weight.copy_(staged);
    pristine_[index] = !damage.Touches(index);
  }
  damage_ = damage;
  return tally;
}

void Subject::Redraw(uint32_t input) {
  if (damage_.has_value() && damage_->draw() != input) Apply(damage_->WithDraw(input));
}

}  // namespace erode
