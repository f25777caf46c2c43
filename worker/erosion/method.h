// What an erosion method provides. To add one: a message in spec.proto, a file that defines one of
// these, and a line in damage.cc.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <absl/functional/function_ref.h>

#include "erode/v1/spec.pb.h"
#include "worker/erosion/action.h"
#include "worker/erosion/axis_mask.h"
#include "worker/erosion/selection.h"
#include "worker/models/anatomy.h"

namespace erode {

// One erosion of one tensor.
struct TensorEdit {
  Action action;
  // For noise: its mean over all steps, and what a sigma of 1 stands for.
  double mean = 0;
  double sigma_unit = 1;
  // What a removal takes, or the focus outside which a noise does nothing.
  std::optional<AxisMask> mask;
};

struct Dose {
  // Of the noise of `steps` steps together. They follow `first_step` others, of `all_steps`.
  double sigma = 0;
  uint32_t first_step = 0;
  uint32_t steps = 1;
  uint32_t all_steps = 1;
  double fraction = 0;
};

struct EditContext {
  const v1::Erosion& erosion;
  Dose dose;
  // The number of the input, for noise that is drawn afresh for each.
  uint32_t draw;
  const TensorInfo& tensor;
  // The stream for a name, under this seed, method and place in the combination.
  absl::FunctionRef<StreamKey(std::string_view)> key_for;
  // The root mean square of the whole pristine tensor. It costs a pass.
  absl::FunctionRef<double()> root_mean_square;
};

struct ErosionMethod {
  // What becomes, in the later steps of a course, of the weights that a step has picked. Unless it
  // is kNone, they are injured, and so frozen in retraining.
  enum class Injury : uint8_t { kNone, kLasts, kWorsens };

  v1::Erosion::KindCase kind;
  // What the method damages when the user selects `chosen`.
  Selection (*targets)(const Selection& chosen, const Anatomy& anatomy);
  TensorEdit (*edit)(const EditContext& context);
  Injury injury = Injury::kNone;
};

extern const ErosionMethod kFocalNoise;
extern const ErosionMethod kGaussianNoise;
extern const ErosionMethod kNeuronDeactivation;
extern const ErosionMethod kSynapsePruning;
extern const ErosionMethod kSynapticDecay;
extern const ErosionMethod kTrainingNoise;
extern const ErosionMethod kTriangularNoise;
extern const ErosionMethod kUniformNoise;

// round(fraction * total), with halves going to the even neighbour as in Python.
inline uint32_t ShareOf(int64_t total, double fraction) {
  return static_cast<uint32_t>(std::nearbyint(fraction * static_cast<double>(total)));
}

}  // namespace erode
