#include "worker/erosion/damage.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "common/sha256.h"
#include "common/spec/course.h"
#include "common/spec/field_rules.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/erosion/device_rewrite.h"
#include "worker/models/dtype.h"

namespace erode {
namespace {

constexpr std::array kMethods = {
    &kFocalNoise,    &kGaussianNoise, &kNeuronDeactivation, &kSynapsePruning,
    &kSynapticDecay, &kTrainingNoise, &kTriangularNoise,    &kUniformNoise,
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
  for (const v1::Erosion& erosion : point.method().erosions()) {
    const auto* method = std::ranges::find(kMethods, erosion.kind_case(), &ErosionMethod::kind);
    if (method == kMethods.end()) return absl::UnimplementedError("an erosion method is unknown");
    damage.methods_.push_back(*method);
  }
  const auto dose = [&](const std::string& axis) {
    return point.doses().contains(axis) ? point.doses().at(axis) : 0;
  };
  const Dose whole{.sigma = dose("sigma"),
                   .steps = std::max(point.step(), 1U),
                   .all_steps = std::max(point.method().steps(), 1U),
                   .fraction = dose("fraction")};
  ERODE_RETURN_IF_ERROR(point.course().empty() ? damage.AddStep(whole, point.layers(), label)
                                               : damage.AddCourse(label));
  if (point.steps_landed() >= damage.steps_.size()) return BadInput("the damage is malformed");
  return damage;
}

absl::Status Damage::AddStep(const Dose& dose, const v1::LayerSubset& layers,
                             std::string_view label) {
  ERODE_ASSIGN_OR_RETURN(const Selection chosen, Select(layers, model_->anatomy(), label));
  Step& step = steps_.emplace_back(dose);
  for (int place = 0; const ErosionMethod* method : methods_) {
    const std::string_view name = KindOf(point_.method().erosions(place++))->name();
    if (step.targets.emplace_back(method->targets(chosen, model_->anatomy())).empty()) {
      return BadInput(Quoted(SubsetLabel(layers)), " gives ", name, " nothing to damage in ",
                      label);
    }
  }
  return absl::OkStatus();
}

absl::Status Damage::AddCourse(std::string_view label) {
  const uint32_t all_steps = point_.method().steps();
  if (all_steps > kMaxSteps || std::cmp_greater(point_.course_size(), all_steps)) {
    return BadInput("the damage is malformed");
  }
  Selection all;
  for (uint32_t before = 0; const v1::Stage& stage : point_.course()) {
    ERODE_RETURN_IF_ERROR(CheckFields(stage, "stage"));
    ERODE_RETURN_IF_ERROR(
        AddStep({stage.sigma(), before++, 1, all_steps, stage.fraction()}, stage.layers(), label));
    for (const Selection& selection : steps_.back().targets) {
      for (const auto& [tensor, heads] : selection) {
        if (all.try_emplace(tensor, heads).first->second == heads) continue;
        return BadInput("the stages take different heads of ",
                        model_->anatomy().tensors[tensor].name, "; a course can take only one set");
      }
    }
  }
  return absl::OkStatus();
}

bool Damage::Touches(int tensor) const {
  return std::ranges::any_of(steps_, [&](const Step& step) {
    return std::ranges::any_of(step.targets,
                               [&](const auto& each) { return each.contains(tensor); });
  });
}

bool Damage::Redraws() const {
  return std::ranges::any_of(point_.method().erosions(), [](const v1::Erosion& erosion) {
    return GivenOption(erosion, "redraw") != nullptr;
  });
}

Damage Damage::WithDraw(uint32_t input) const {
  Damage redrawn = *this;
  redrawn.draw_ = input;
  return redrawn;
}

int Damage::FirstDamagedBlock() const {
  int first = model_->anatomy().blocks;
  for (const Step& step : steps_) {
    for (const Selection& selection : step.targets) {
      first = std::min(first, model_->anatomy().tensors[selection.begin()->first].block);
    }
  }
  return std::max(first, 0);
}

std::string Damage::DescribeTargets() const {
  std::string text = CanonicalText(point_.method());
  for (const Step& step : steps_) {
    if (!point_.course().empty()) {
      absl::StrAppend(&text, "\nsigma ", FormatNumber(step.dose.sigma), ", fraction ",
                      FormatNumber(step.dose.fraction));
    }
    for (const Selection& selection : step.targets) {
      absl::StrAppend(&text, "\n", absl::StrJoin(Describe(selection, model_->anatomy()), " "));
    }
  }
  return text;
}

Damage::Edits Damage::EditsOf(int tensor, size_t first_step) const {
  using Injury = ErosionMethod::Injury;
  const TensorInfo& info = model_->anatomy().tensors[tensor];
  Edits edits;
  std::optional<double> root_mean_square;
  const auto measure = [&] {
    if (!root_mean_square.has_value()) root_mean_square = RootMeanSquare(model_->pristine(tensor));
    return *root_mean_square;
  };
  // For each erosion, the largest share of the tensor that it has injured so far.
  std::vector<std::optional<double>> injured(methods_.size());
  for (size_t index = 0; index < steps_.size(); ++index) {
    for (size_t place = 0; place < methods_.size(); ++place) {
      const ErosionMethod& method = *methods_[place];
      Dose dose = steps_[index].dose;
      const auto target = steps_[index].targets[place].find(tensor);
      const bool targeted = target != steps_[index].targets[place].end();
      // Methods drop or add whole tensors, so all that take this one take the same heads.
      if (targeted) edits.scope = ScopeOf(info, target->second, model_->anatomy().head_size);
      std::optional<double>& share = injured[place];
      if (targeted && method.injury != Injury::kNone) {
        share = std::max(share.value_or(0), dose.fraction);
      }
      dose.fraction = share.value_or(dose.fraction);
      // What is removed stays so, and one edit at the end removes it all.
      const bool due =
          method.injury == Injury::kLasts ? index + 1 == steps_.size() : index >= first_step;
      if (!due || (!targeted && !share.has_value())) continue;
      const v1::Erosion& erosion = point_.method().erosions(static_cast<int>(place));
      const auto key_for = [&](std::string_view name) {
        return KeyOf(point_.seed(), KindOf(erosion)->name(), place, name);
      };
      edits.list.push_back(method.edit({erosion, dose, draw_, info, key_for, measure}));
    }
  }
  return edits;
}

int64_t Damage::FindInjured(int tensor, std::vector<uint8_t>& flags) const {
  Edits edits = EditsOf(tensor, steps_.size() - 1);
  std::erase_if(edits.list, [](const TensorEdit& edit) { return edit.action.is_noise(); });
  flags.resize(edits.list.empty() ? 0 : model_->anatomy().tensors[tensor].size());
  if (flags.empty()) return 0;
  return FlagInjured(model_->pristine(tensor), edits.list, edits.scope_or_null(), flags.data());
}

DamageTally Damage::Write(int tensor, v1::Dtype dtype, std::byte* output) const {
  const Edits edits = EditsOf(tensor, point_.steps_landed());
  return RewriteTensor(model_->pristine(tensor), edits.list, edits.scope_or_null(), dtype, output);
}

DamageTally Damage::Write(int tensor, v1::Dtype dtype, const at::Tensor& output) const {
  if (output.is_cpu())
    return Write(tensor, dtype, static_cast<std::byte*>(output.mutable_data_ptr()));
  const Edits edits = EditsOf(tensor, point_.steps_landed());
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

  double sigma = 0;
  for (const Step& step : std::span(steps_).subspan(point_.steps_landed())) {
    sigma = std::hypot(sigma, step.dose.sigma);
  }
  if (sigma == 0) return result;
  const double error = std::sqrt(share(tally.error_squares, tally.noised)) / sigma;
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
