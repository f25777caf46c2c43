// What the layers of each kind of model put out for a geometry's examples.
#pragma once

#include <span>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/geometry.pb.h"
#include "worker/analysis/layer_survey.h"
#include "worker/models/anatomy.h"
#include "worker/models/decoder_config.h"
#include "worker/models/token_tree.h"
#include "worker/pipelines/subject.h"

namespace erode {

using GeometryLayers = std::vector<v1::PreparedGeometry::Layer>;

// These give a layer for each block. A text model's network is empty.
GeometryLayers ListLayers(const Anatomy& anatomy, const DecoderConfig& config);
absl::StatusOr<GeometryLayers> ListLayers(const Anatomy& anatomy, const v1::ImageNetwork& network);

// What SurveyLayers needs to know of a prepared geometry.
std::vector<SurveyedLayer> SurveyedLayersOf(const v1::PreparedGeometry& details);
SurveyOptions SurveyOptionsOf(const v1::PreparedGeometry& details);

// A language model's texts with these indexes, one after another, with every row read.
TokenTree TreeOfTexts(const v1::EncodedTexts& texts, std::span<const int32_t> indexes);

// Puts the examples through the subject, which they must fit, with fresh noise for each if its
// damage calls for that. `blocks` rise.
absl::Status RecordActivations(Subject& subject, const v1::PreparedGeometry& details,
                               std::span<const int> blocks, TakePoint take);

}  // namespace erode
