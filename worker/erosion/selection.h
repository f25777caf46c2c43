// The `layers` grammar: BLOCKS[/PART] and glob:PATTERN.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/spec.pb.h"
#include "worker/models/anatomy.h"

namespace erode {

// The attention heads whose slices of a tensor are chosen; empty for the whole tensor.
using HeadSet = std::set<int>;

// What is chosen of each tensor, by its index in the anatomy.
using Selection = std::map<int, HeadSet>;

// Replaces `each` with every block and `head:each` with every head. Within a union, all of them
// stand for the same block or head.
std::vector<v1::LayerSubset> ExpandEach(const v1::LayerSubset& subset, const Anatomy& anatomy);

// Resolves a subset that holds no `each`. A selector that matches nothing is an error. `model`
// names the model in errors.
absl::StatusOr<Selection> Select(const v1::LayerSubset& subset, const Anatomy& anatomy,
                                 std::string_view model);

// The subset's name in results: "0-6,8".
std::string SubsetLabel(const v1::LayerSubset& subset);

// A line for each tensor: its name, and its heads if not all of it is chosen.
std::vector<std::string> Describe(const Selection& selection, const Anatomy& anatomy);

}  // namespace erode
