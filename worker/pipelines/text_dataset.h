// From labelled texts to word ids.
#pragma once

#include <absl/status/statusor.h>

#include "erode/v1/training.pb.h"
#include "worker/pipelines/inputs.h"

namespace erode {

// Reads the data of `model`, which has its defaults filled in, and holds out a share of each class.
// Texts with the same words fall on the same side, and only the training side makes the vocabulary.
// Apart from the held-out texts' numbers, the order of the input changes nothing.
absl::StatusOr<v1::Dataset> ReadTextDataset(const v1::Model& model, InputReader& inputs);

// Reads other texts for a model with this vocabulary.
absl::StatusOr<v1::EncodedTexts> ReadEncodedTexts(const v1::LabelledTexts& data,
                                                  const v1::Vocabulary& vocabulary,
                                                  InputReader& inputs);

}  // namespace erode
