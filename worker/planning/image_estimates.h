// As estimates.h, for image models. Sizes are of one device, and hold for the CPU too.
#pragma once

#include <cstdint>

#include "erode/v1/plan.pb.h"
#include "worker/models/image/graph.h"
#include "worker/planning/estimates.h"

namespace erode {

// Runs that spare the first layers cache what those give.
RunEstimate EstimateImageRun(const v1::Study& study, const ImageGraph& graph, bool spares_layers);

// `graph` is that before any pruning.
int64_t EstimateImageTrainingBytes(const ImageGraph& graph, int64_t batch_size,
                                   int64_t dataset_bytes);

}  // namespace erode
