// Writes one tensor from its pristine copy, with edits, and measures what landed.
#pragma once

#include <cstddef>
#include <cstdint>

#include <absl/types/span.h>

#include "worker/erosion/axis_mask.h"
#include "worker/erosion/method.h"
#include "worker/models/safetensors.h"

namespace erode {

// What really happened to some weights, after rounding to the compute type.
struct DamageTally {
  DamageTally& operator+=(const DamageTally& other);

  int64_t targeted = 0;
  int64_t changed = 0;
  // The weights that a method with a fraction could have taken, and those injured or in a focus.
  int64_t pickable = 0;
  int64_t picked = 0;
  // Over the weights that got noise and were not removed, in units of sigma: the sums of squares
  // of landed minus mean, and of landed minus intended.
  int64_t noised = 0;
  double noise_squares = 0;
  double error_squares = 0;
};

Effects EffectsOf(absl::Span<const TensorEdit> edits);

// The tally of a tensor, from one that lacks `pickable` and has its squares in the weights' units.
DamageTally Completed(DamageTally sums, const Effects& effects);

// Fills `output` with the tensor as `dtype`. If there is a `scope`, the edits touch only what it
// marks. Neither the output nor the tally depends on the number of threads.
DamageTally RewriteTensor(const StoredTensor& pristine, absl::Span<const TensorEdit> edits,
                          const AxisMask* scope, v1::Dtype dtype, std::byte* output);

// Sets a flag for each weight to whether the edits remove it or let it decay, and counts those.
int64_t FlagInjured(const StoredTensor& pristine, absl::Span<const TensorEdit> edits,
                    const AxisMask* scope, uint8_t* flags);

double RootMeanSquare(const StoredTensor& tensor);

}  // namespace erode
