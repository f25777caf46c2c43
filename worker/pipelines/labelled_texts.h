// Texts with classes, from each layout that a spec may name.
#pragma once

#include <string_view>

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include "erode/v1/spec.pb.h"
#include "worker/pipelines/inputs.h"

namespace erode {

using VisitLabelledText =
    absl::FunctionRef<absl::Status(std::string_view text, std::string_view label)>;

// Passes on each text in order. An error from `visit` is returned with the text's place in its
// file.
absl::Status ScanLabelledTexts(const v1::LabelledTexts& data, InputReader& inputs,
                               VisitLabelledText visit);

}  // namespace erode
