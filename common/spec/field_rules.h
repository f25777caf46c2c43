// The rules that the options in spec.proto state. Errors read "FIELD: CAUSE".
#pragma once

#include <string>
#include <string_view>

#include <absl/status/status.h>

#include "common/spec/reflection.h"

namespace erode {

// Checks that `value` is finite and within the field's bounds.
absl::Status CheckBounds(double value, const Field& field, std::string_view path);

// Checks the fields of one message, but not the messages in it.
absl::Status CheckFields(const Message& message, const std::string& path);

}  // namespace erode
