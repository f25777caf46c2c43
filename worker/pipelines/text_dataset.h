// From labelled texts to word ids.
#pragma once

#include <cstdint>
#include <span>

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

// The same for texts with classes of their own, which replace the vocabulary's.
absl::StatusOr<v1::EncodedTexts> ReadNamedTexts(const v1::LabelledTexts& data,
                                                v1::Vocabulary& vocabulary, InputReader& inputs);

// Whether `texts`, which may be forged, are whole, and have words and labels below these.
bool IsSound(const v1::EncodedTexts& texts, int64_t words, int64_t classes);

std::span<const int32_t> WordsOf(const v1::EncodedTexts& texts, int64_t text);

}  // namespace erode
