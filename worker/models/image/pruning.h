// Structured pruning by filter magnitude (Li, Kadav, Durdanovic, Samet and Graf 2017).
#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "worker/models/image/graph.h"

namespace erode {

// Narrows all the hidden layers by one factor, which leaves as nearly `keep` of the weights as any.
// Fails if that is not near.
absl::StatusOr<ImageGraph> NarrowGraph(const ImageGraph& whole, double keep);

// Cuts fp32 tensors down to those of `narrow`, which NarrowGraph made of `whole`. Each layer keeps,
// in their order, the filters whose weights have the largest sum of absolute values. Layers that
// shortcuts add together keep the same ones, by the sum over all of them.
std::vector<std::string> PruneFilters(const ImageGraph& whole, const ImageGraph& narrow,
                                      std::vector<std::string> tensors);

}  // namespace erode
