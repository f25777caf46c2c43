// What the methods that add noise share.
#pragma once

#include "worker/erosion/method.h"

namespace erode {

struct NoiseOptions {
  // Reads the message of any of these methods.
  template <typename Message>
  explicit NoiseOptions(const Message& message)
      : mean(message.mean()),
        relative(message.relative()),
        redraw(message.redraw() == v1::REDRAW_PROMPT) {}

  double mean;
  bool relative;
  bool redraw;
};

// The noise of the dose's steps.
TensorEdit NoiseEdit(const EditContext& context, const NoiseOptions& options, Action::Kind kind);

// An ErosionMethod's `targets`, for one that damages just what is chosen.
inline Selection AsChosen(const Selection& chosen, const Anatomy& /*anatomy*/) { return chosen; }

}  // namespace erode
