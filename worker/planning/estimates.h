// What tasks will need, worked out from shapes and tokens with no weights loaded.
#pragma once

#include <cstdint>
#include <set>

#include "erode/v1/geometry.pb.h"
#include "erode/v1/plan.pb.h"
#include "worker/models/anatomy.h"
#include "worker/models/decoder_config.h"

namespace erode {

struct RunEstimate {
  // On a worker's devices, with the default budget for activations. A mapped checkpoint does not
  // count, since the system can take its pages back.
  int64_t memory_bytes = 0;
  // Of a run that reuses no activations, and whose responses all reach their limit.
  double operations = 0;
};

// `first_damaged_blocks` holds those of all the runs, and so says what they will cache.
RunEstimate EstimateLanguageRun(const v1::Study& study, const DecoderConfig& config,
                                const Anatomy& anatomy, const std::set<int>& first_damaged_blocks,
                                bool on_cpu);

RunEstimate EstimateTextCnnRun(const v1::Study& study, const Anatomy& anatomy);

// What a prepared geometry needs on the host, besides the model and its forward passes.
RunEstimate EstimateGeometry(const v1::PreparedGeometry& details);

int64_t EstimateTrainingBytes(const Anatomy& anatomy, int64_t dataset_bytes);

}  // namespace erode
