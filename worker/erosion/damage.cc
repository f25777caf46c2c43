#include "worker/erosion/damage.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "common/sha256.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/erosion/device_rewrite.h"
#include "worker/models/dtype.h"

namespace erode {
namespace {

constexpr std::array kMethods = {
    &kFocalNoise,    &kGaussianNoise,   &kNeuronDeactivation, &kSynapsePruning,
    &kTrainingNoise, &kTriangularNoise, &kUniformNoise,
};

// The most that RMS(landed - intended) may be, as a share of sigma.
constexpr double kRoundingTolerance = 0.1;

StreamKey KeyOf(uint32_t seed, std::string_view method, size_t place, std::string_view name) {
  const std::string digest = Sha256Hex(absl::StrCat(seed, "/", method, "/", place, "/", name));
  const auto word = [&](size_t at) {
    return static_cast<uint32_t>(std::stoul(digest.substr(at, 8), nullptr, 16));
  };
  return {word(0), word(8)};
}

std::optional<AxisMask> ScopeOf(const TensorInfo& tensor, const HeadSet& heads, int head_size) {
  if (heads.empty() || !tensor.heads.has_value()) return std::nullopt;
  AxisMask scope(tensor, tensor.heads->axis);
  for (const int64_t offset : tensor.heads->offsets) {
    for (const int64_t head : heads) {
      for (int i = 0; i < head_size; ++i) scope.Mark(offset + (head * head_size) + i);
    }
  }
  return scope;
}

}  // namespace

absl::StatusOr<Damage> Damage::Resolve(const v1::Damage& point, const Model& model,
                                       std::string_view label) {
  Damage damage(point, model);
  ERODE_ASSIGN_OR_RETURN(const Selection chosen, Select(point.layers(), model.anatomy(), label));
  for (const v1::Erosion& erosion : point.method().erosions()) {
    const auto* method = std::ranges::find(kMethods, erosion.kind_case(), &ErosionMethod::kind);
    if (method == kMethods.end()) return absl::UnimplementedError("an erosion method is unknown");
    damage.methods_.push_back(*method);
    if (damage.targets_.emplace_back((*method)->targets(chosen, model.anatomy())).empty()) {
      return BadInput(Quoted(SubsetLabel(point.layers())), " gives ", KindOf(erosion)->name(),
                      " nothing to damage in ", label);
    }
  }
  return damage;
}

bool Damage::Touches(int tensor) const {
  return std::ranges::any_of(targets_,
                             [&](const Selection& each) { return each.contains(tensor); });
}

bool Damage::Redraws() const {
  return std::ranges::any_of(point_.method().erosions(), [](const v1::Erosion& erosion) {
    const Message& options = v1::Erosion::GetReflection()->GetMessage(erosion, KindOf(erosion));
    const Field* redraw = options.GetDescriptor()->FindFieldByName("redraw");
    return redraw != nullptr && options.GetReflection()->HasField(options, redraw);
  });
}

Damage Damage::WithDraw(uint32_t input) const {
  Damage redrawn = *this;
  redrawn.draw_ = input;
  return redrawn;
}

int Damage::FirstDamagedBlock() const {
  int first = model_->anatomy().blocks;
  for (const Selection& selection : targets_) {
    first = std::min(first, model_->anatomy().tensors[selection.begin()->first].block);
  }
  return std::max(first, 0);
}

std::string Damage::DescribeTargets() const {
  std::string text = CanonicalText(point_.method());
  for (const Selection& selection : targets_) {
    absl::StrAppend(&text, "\n", absl::StrJoin(Describe(selection, model_->anatomy()), " "));
  }
  return text;
}

Damage::Edits Damage::EditsOf(int tensor) const {
  const TensorInfo& info = model_->anatomy().tensors[tensor];
  const StoredTensor& pristine = model_->pristine(tensor);
  Edits edits;
  for (size_t place = 0; place < methods_.size(); ++place) {
    const auto target = targets_[place].find(tensor);
    if (target == targets_[place].end()) continue;
    // Methods drop or add whole tensors, so all that take this one take the same heads.
    edits.scope = ScopeOf(info, target->second, model_->anatomy().head_size);
    const v1::Erosion& erosion = point_.method().erosions(static_cast<int>(place));
    edits.list.push_back(
        methods_[place]->edit({erosion, point_, draw_, info,
                               [&](std::string_view name) {
                                 return KeyOf(point_.seed(), KindOf(erosion)->name(), place, name);
                               },
                               [&] { return RootMeanSquare(pristine); }}));
  }
  return edits;
}

DamageTally Damage::Write(int tensor, v1::Dtype dtype, std::byte* output) const {
  const Edits edits = EditsOf(tensor);
  return RewriteTensor(model_->pristine(tensor), edits.list, edits.scope_or_null(), dtype, output);
}

DamageTally Damage::Write(int tensor, v1::Dtype dtype, const at::Tensor& output) const {
  if (output.is_cpu())
    return Write(tensor, dtype, static_cast<std::byte*>(output.mutable_data_ptr()));
  const Edits edits = EditsOf(tensor);
  return RewriteOnDevice(model_->pristine(tensor), edits.list, edits.scope_or_null(), output);
}

v1::Result Damage::Report(const DamageTally& tally, v1::Dtype dtype) const {
  const auto share = [](double part, int64_t whole) {
    return whole > 0 ? part / static_cast<double>(whole) : 0;
  };
  v1::Result result;
  const auto add = [&](std::string_view name, double value) {
    v1::Metric& metric = *result.add_metrics();
    metric.set_name(name);
    metric.set_value(value);
  };
  add("weights_targeted", static_cast<double>(tally.targeted));
  add("weights_changed", static_cast<double>(tally.changed));
  add("measured_sigma", std::sqrt(share(tally.noise_squares, tally.noised)));
  add("measured_fraction", share(static_cast<double>(tally.picked), tally.pickable));

  const auto sigma = point_.doses().find("sigma");
  if (sigma == point_.doses().end() || sigma->second == 0) return result;
  const double error = std::sqrt(share(tally.error_squares, tally.noised)) / sigma->second;
  const std::string_view type = TraitsOf(dtype).spec_name;
  if (!std::isfinite(error)) {
    result.set_undefined_reason(absl::StrCat("the damaged weights overflow ", type));
  } else if (error > kRoundingTolerance) {
    result.set_undefined_reason(
        absl::StrFormat("rounding to %s changed the noise by %.0f%% of sigma; the limit is %.0f%%",
                        type, 100 * error, 100 * kRoundingTolerance));
  }
  return result;
}

}  // namespace erode
