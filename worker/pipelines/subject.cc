#include "worker/pipelines/subject.h"

#include <algorithm>

#include <c10/core/InferenceMode.h>

#include "common/status.h"
#include "worker/models/devices.h"
#include "worker/models/memory.h"
#include "worker/models/placement.h"
#include "worker/models/tensors.h"

namespace erode {

Subject::Subject(const Model& model, v1::Dtype dtype, const EngineOptions& options,
                 EngineProgress& progress)
    : model_(model),
      dtype_(dtype),
      progress_(progress),
      pristine_(model.anatomy().tensors.size(), false) {
  const c10::InferenceMode inference;
  const std::vector<c10::Device> devices = DevicesOf(options.device);
  std::vector<int64_t> capacities(devices.size());
  std::ranges::transform(devices, capacities.begin(), CapacityBytes);
  const std::vector<int> places = PlaceTensors(model.anatomy(), capacities);
  for (const TensorInfo& tensor : model.anatomy().tensors) {
    const c10::Device device = devices[places[weights_.size()]];
    weights_.push_back(
        AllocateResident(tensor.shape, at::device(device).dtype(ScalarTypeOf(dtype))));
  }
}

Subject::~Subject() = default;

DamageTally Subject::Apply(const Damage& damage) {
  const c10::InferenceMode inference;
  DamageTally tally;
  for (int index = 0; index < std::ssize(pristine_); ++index) {
    if (pristine_[index] && !damage.Touches(index)) continue;
    tally += damage.Write(index, dtype_, weights_[index]);
    pristine_[index] = !damage.Touches(index);
  }
  damage_ = damage;
  WeightsChanged();
  return tally;
}

absl::Status Subject::WhileIntact(absl::FunctionRef<absl::Status()> use) {
  ERODE_ASSIGN_OR_RETURN(const Damage none, Damage::Resolve({}, model_, ""));
  const Damage current = damage_.value_or(none);
  Apply(none);
  absl::Status status = use();
  Apply(current);
  return status;
}

void Subject::Redraw(uint32_t input) {
  if (damage_.has_value() && damage_->draw() != input) Apply(damage_->WithDraw(input));
}

}  // namespace erode
