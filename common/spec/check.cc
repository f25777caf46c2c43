#include "common/spec/check.h"

#include <algorithm>
#include <cmath>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "common/spec/grid.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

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

// Applies the rules that the message's descriptor states.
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

// Two equal entries would make the same run twice, or two results with one name.
template <typename Values, typename Label>
absl::Status CheckDistinct(const Values& values, std::string_view path, Label label) {
  absl::flat_hash_set<std::string> seen;
  for (int i = 0; const auto& value : values) {
    if (!seen.insert(label(value)).second) {
      return BadInput(ElementPath(path, i), ": ", Quoted(label(value)), " appears twice");
    }
    ++i;
  }
  return absl::OkStatus();
}

absl::Status CheckAxis(const v1::Axis& axis, const Field& field) {
  const std::string path = FieldPath("grid", field);
  if (!axis.values().empty()) {
    if (axis.has_from() || axis.has_to() || axis.has_points() || axis.scale() != 0) {
      return BadInput(path, ": give either values or a range, not both");
    }
    for (int i = 0; i < axis.values_size(); ++i) {
      ERODE_RETURN_IF_ERROR(CheckBounds(axis.values(i), field, ElementPath(path, i)));
    }
    return absl::OkStatus();
  }
  if (!axis.has_from() || !axis.has_to() || !axis.has_points()) {
    return BadInput(path, ": a range needs from, to and points");
  }
  ERODE_RETURN_IF_ERROR(CheckBounds(axis.from(), field, path + ".from"));
  ERODE_RETURN_IF_ERROR(CheckBounds(axis.to(), field, path + ".to"));
  if (axis.scale() == v1::Axis::SCALE_LOG && std::min(axis.from(), axis.to()) <= 0) {
    return BadInput(path, ": a log scale cannot reach 0; the intact model is always evaluated");
  }
  return absl::OkStatus();
}

absl::Status CheckAxesMatchMethods(const v1::Grid& grid) {
  const auto given = DoseAxes(grid);
  auto unused = given;
  for (int i = 0; i < grid.method_size(); ++i) {
    for (const std::string& name : AxesOf(grid.method(i))) {
      if (!given.contains(name)) {
        return BadInput(ElementPath("grid.method", i), ": ", MethodLabel(grid.method(i)),
                        " needs grid.", name);
      }
      unused.erase(name);
    }
  }
  if (!unused.empty()) {
    return BadInput("grid.", unused.begin()->first, ": none of the methods takes this axis");
  }
  if (grid.has_seeds() && std::ranges::none_of(grid.method(), IsRandom)) {
    return BadInput("grid.seeds: none of the methods is random");
  }
  return absl::OkStatus();
}

absl::Status CheckGrid(const v1::Grid& grid, int models) {
  ERODE_RETURN_IF_ERROR(CheckAxesMatchMethods(grid));
  for (const auto& [name, axis] : DoseAxes(grid)) {
    ERODE_RETURN_IF_ERROR(CheckAxis(*axis, *v1::Grid::descriptor()->FindFieldByName(name)));
  }
  if (grid.has_seeds() && grid.seeds().has_count() == !grid.seeds().values().empty()) {
    return BadInput("grid.seeds: give either values or a count");
  }
  // Only after this is it safe to list an axis.
  ERODE_RETURN_IF_ERROR(
      CheckRunCount(models * (1 + (CountRunsPerSubset(grid) * std::max(grid.layers_size(), 1)))));

  for (const auto& [name, axis] : DoseAxes(grid)) {
    ERODE_RETURN_IF_ERROR(CheckDistinct(AxisValues(*axis), "grid." + name,
                                        [](double dose) { return FormatNumber(dose + 0.0); }));
  }
  ERODE_RETURN_IF_ERROR(CheckDistinct(grid.seeds().values(), "grid.seeds", FormatNumber));
  ERODE_RETURN_IF_ERROR(CheckDistinct(grid.method(), "grid.method", MethodLabel));
  return CheckDistinct(grid.layers(), "grid.layers", [](const v1::LayerSubset& subset) {
    return absl::StrJoin(subset.selectors(), ",");
  });
}

// The names become parts of file names.
absl::Status CheckEvaluationNames(const std::vector<std::string>& names) {
  for (int i = 0; i < std::ssize(names); ++i) {
    const auto allowed = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; };
    if (names[i] == "damage" || names[i].size() > 64 || !std::ranges::all_of(names[i], allowed)) {
      return BadInput(ElementPath("evaluate", i), ".name: ", Quoted(names[i]),
                      " must be up to 64 letters, digits, _ or -, and not \"damage\"");
    }
  }
  return CheckDistinct(names, "evaluate", std::identity());
}

}  // namespace

absl::Status CheckSpec(v1::SweepSpec spec) {
  ERODE_RETURN_IF_ERROR(VisitMessages(spec, CheckFields));
  ERODE_RETURN_IF_ERROR(CheckDistinct(spec.model(), "model", ModelLabel));
  ERODE_RETURN_IF_ERROR(CheckEvaluationNames(EvaluationNames(spec)));
  return spec.has_grid() ? CheckGrid(spec.grid(), spec.model_size()) : absl::OkStatus();
}

absl::Status CheckRunCount(double runs) {
  if (runs <= kMaxRuns) return absl::OkStatus();
  const std::string count =
      runs < 1e18 ? Count(static_cast<int64_t>(runs), "run") : absl::StrCat(runs, " runs");
  return BadInput("grid: makes ", count, "; the limit is ", Count(kMaxRuns, "run"));
}

}  // namespace erode
