// What the methods that pick hidden units share.
#pragma once

#include "worker/erosion/method.h"

namespace erode {

// An ErosionMethod's `targets`. Choosing any tensor that feeds a layer of units chooses all that
// do.
Selection IncomingWeights(const Selection& chosen, const Anatomy& anatomy);

// Marks what feeds `fraction` of the layer's units, in one of the IncomingWeights. A larger
// fraction takes all the units that a smaller one does.
AxisMask PickNeurons(const EditContext& context);

}  // namespace erode
