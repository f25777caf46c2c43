// The rewriting of a tensor on a GPU, as the work of one thread. It is plain C++, so the CPU can do
// the same work one lane after another.
#pragma once

#include <cstdint>

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include "worker/erosion/action.h"

namespace erode {

enum class Format : uint8_t { kFp32, kBf16, kFp16 };

// An AxisMask in the device's memory.
struct LaneMask {
  ERODE_KERNEL bool Covers(uint32_t element) const {
    return marks == nullptr || marks[element / stride % count] != 0;
  }

  // Null stands for the whole tensor.
  const uint32_t* marks = nullptr;
  uint32_t count = 0;
  uint32_t stride = 0;
};

// A TensorEdit in the device's memory.
struct LaneEdit {
  Action action;
  float mean;
  LaneMask mask;
};

// The sums that a lane keeps. They mean what those of a DamageTally do.
enum LaneSum : uint8_t {
  kTargeted,
  kChanged,
  kPicked,
  kNoised,
  kNoiseSquares,
  kErrorSquares,
  kLaneSums,
};

// Elements `begin` to `begin + size` of a tensor. `begin` is even. All pointers are the device's.
struct LaneJob {
  uint32_t begin;
  uint32_t size;
  // Just these elements.
  const void* pristine;
  Format pristine_format;
  // The whole tensor.
  void* output;
  Format format;

  const LaneEdit* edits;
  uint32_t edit_count;
  LaneMask scope;
  Effects effects;

  uint32_t lanes;
  // [kLaneSums, lanes], which are added to.
  double* sums;
};

namespace lanes_internal {

ERODE_KERNEL float Read(Format format, const void* values, uint32_t index) {
  if (format == Format::kBf16) return static_cast<const c10::BFloat16*>(values)[index];
  if (format == Format::kFp16) return static_cast<const c10::Half*>(values)[index];
  return static_cast<const float*>(values)[index];
}

ERODE_KERNEL void Write(Format format, void* values, uint32_t index, float value) {
  if (format == Format::kBf16) static_cast<c10::BFloat16*>(values)[index] = value;
  if (format == Format::kFp16) static_cast<c10::Half*>(values)[index] = value;
  if (format == Format::kFp32) static_cast<float*>(values)[index] = value;
}

ERODE_KERNEL float Round(Format format, float value) {
  if (format == Format::kBf16) return c10::BFloat16(value);
  if (format == Format::kFp16) return c10::Half(value);
  return value;
}

// What the edits have in store for one weight.
struct Fate {
  ERODE_KERNEL Fate(const LaneJob& job, uint32_t element)
      : weight(Round(job.format, Read(job.pristine_format, job.pristine, element - job.begin))),
        left(weight) {}

  // Takes in an edit. For a noise, `sum` is what it came to from Start(edit).
  ERODE_KERNEL void Add(const LaneEdit& edit, uint32_t element, float sum) {
    if (edit.action.kind == Action::Kind::kPruning) {
      removed |= edit.action.order.Rank(element) < edit.action.count;
    } else if (edit.action.kind == Action::Kind::kDecay) {
      if (edit.action.order.Rank(element) >= edit.action.count) return;
      left *= edit.action.factor;
      change *= edit.action.factor;
      decayed = true;
    } else if (edit.action.kind == Action::Kind::kRemoval) {
      removed |= edit.mask.Covers(element);
    } else if (edit.mask.marks == nullptr) {
      change = sum;
    } else if (edit.mask.Covers(element)) {
      change += sum;
      focus_mean += edit.mean;
      focused = true;
    }
  }

  // The CPU sums the steps of a focused noise apart, and the order of additions shows in the bits.
  ERODE_KERNEL float Start(const LaneEdit& edit) const {
    return edit.mask.marks == nullptr ? change : 0;
  }

  float weight;
  // After decay.
  float left;
  float change = 0;
  float focus_mean = 0;
  bool removed = false;
  bool decayed = false;
  bool focused = false;
};

ERODE_KERNEL void Land(const LaneJob& job, uint32_t element, const Fate& fate, double* sums) {
  const bool in_scope = job.scope.Covers(element);
  const float damaged =
      Round(job.format, Edited(fate.weight, fate.left + fate.change, fate.removed, in_scope));
  Write(job.format, job.output, element, damaged);
  if (!in_scope) return;
  sums[kTargeted] += 1;
  sums[kChanged] += damaged != fate.weight ? 1 : 0;
  const bool picked = job.effects.injures ? fate.removed || fate.decayed : fate.focused;
  sums[kPicked] += picked ? 1 : 0;
  const bool noised = !fate.removed && (job.effects.noise_everywhere || fate.focused);
  if (!noised || job.effects.sigma_unit == 0) return;
  const double noise = damaged - fate.left - (job.effects.mean + fate.focus_mean);
  const double error = damaged - fate.left - fate.change;
  sums[kNoised] += 1;
  sums[kNoiseSquares] += noise * noise;
  sums[kErrorSquares] += error * error;
}

}  // namespace lanes_internal

// Does every `job.lanes`th pair of the job's elements. No two lanes write to the same place, so the
// result does not depend on their timing.
ERODE_KERNEL void RewriteLane(const LaneJob& job, uint32_t lane) {
  double sums[kLaneSums] = {};  // NOLINT(modernize-avoid-c-arrays): this is device code.
  const uint32_t end = job.begin + job.size;
  for (uint32_t element = job.begin + 2 * lane; element < end; element += 2 * job.lanes) {
    // The second of a pair may lie past the end, where a permutation has no rank for it.
    const bool whole = element + 1 < end;
    lanes_internal::Fate first(job, element);
    lanes_internal::Fate second(job, whole ? element + 1 : element);
    for (uint32_t place = 0; place < job.edit_count; ++place) {
      const LaneEdit& edit = job.edits[place];
      ValuePair sum{first.Start(edit), second.Start(edit)};
      for (uint32_t step = 0; step < edit.action.steps; ++step) {
        const ValuePair values = NoiseAt(edit.action.kind, edit.action, step, element / 2);
        sum = {sum.first + values.first, sum.second + values.second};
      }
      first.Add(edit, element, sum.first);
      if (whole) second.Add(edit, element + 1, sum.second);
    }
    lanes_internal::Land(job, element, first, sums);
    if (whole) lanes_internal::Land(job, element + 1, second, sums);
  }
  for (uint32_t sum = 0; sum < kLaneSums; ++sum) job.sums[sum * job.lanes + lane] += sums[sum];
}

// Queues all the lanes on the current GPU's default stream, which is the one that LibTorch uses.
// Returns null, or what went wrong. Only the CUDA build defines it.
const char* LaunchLanes(const LaneJob& job);

}  // namespace erode
