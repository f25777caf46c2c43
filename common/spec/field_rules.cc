#include "common/spec/field_rules.h"

#include <cmath>

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

absl::Status CheckScalar(const Message& message, const Field& field, std::string_view path) {
  const auto* reflection = message.GetReflection();
  switch (field.cpp_type()) {
    case Field::CPPTYPE_DOUBLE:
      return CheckBounds(reflection->GetDouble(message, &field), field, path);
    case Field::CPPTYPE_UINT32:
      return CheckBounds(reflection->GetUInt32(message, &field), field, path);
    case Field::CPPTYPE_ENUM:
      if (field.enum_type()->FindValueByNumber(reflection->GetEnumValue(message, &field))) break;
      return BadInput(path, ": this version of erode does not know that value");
    case Field::CPPTYPE_STRING:
      if (!absl::StrContains(reflection->GetString(message, &field), '\0')) break;
      return BadInput(path, ": holds a NUL character");
    default:
      break;
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckBounds(double value, const Field& field, std::string_view path) {
  const v1::Bounds& bounds = field.options().GetExtension(v1::bounds);
  const std::string text = FormatNumber(value);
  if (!std::isfinite(value)) return BadInput(path, ": ", text, " is not a finite number");
  if (bounds.has_min() && value < bounds.min()) {
    if (bounds.min() == 0) return BadInput(path, ": ", text, " is negative; it must be at least 0");
    return BadInput(path, ": ", text, " must be at least ", FormatNumber(bounds.min()));
  }
  if (bounds.has_max() && value > bounds.max()) {
    return BadInput(path, ": ", text, " must be at most ", FormatNumber(bounds.max()));
  }
  return absl::OkStatus();
}

absl::Status CheckFields(const Message& message, const std::string& path) {
  const auto* type = message.GetDescriptor();
  const auto* reflection = message.GetReflection();
  const std::string place = path.empty() ? "spec" : path;
  if (const auto& unknown = reflection->GetUnknownFields(message); !unknown.empty()) {
    return BadInput(place, ": this version of erode does not know field number ",
                    unknown.field(0).number());
  }
  if (type->FindOneofByName("kind") != nullptr && KindOf(message) == nullptr) {
    return BadInput(place, ": needs one of: ", absl::StrJoin(KindNames(*type), ", "));
  }
  for (int i = 0; i < type->field_count(); ++i) {
    const Field& field = *type->field(i);
    const bool present = field.is_repeated() ? reflection->FieldSize(message, &field) > 0
                                             : reflection->HasField(message, &field);
    if (!present && field.options().GetExtension(v1::required)) {
      return BadInput(FieldPath(path, field), ": is required");
    }
    if (present && !field.is_repeated()) {
      ERODE_RETURN_IF_ERROR(CheckScalar(message, field, FieldPath(path, field)));
    }
  }
  return absl::OkStatus();
}

}  // namespace erode
