#include "common/spec/grid.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <google/protobuf/text_format.h>

#include "common/spec/reflection.h"
#include "common/text.h"

namespace erode {
namespace {

const google::protobuf::MessageOptions& TraitsOf(const v1::Erosion& erosion) {
  return KindOf(erosion)->message_type()->options();
}

double Tidy(double dose) { return std::strtod(absl::StrFormat("%.12g", dose).c_str(), nullptr); }

std::string ErosionLabel(const v1::Erosion& erosion) {
  const Field* kind = KindOf(erosion);
  const Message& options = v1::Erosion::GetReflection()->GetMessage(erosion, kind);
  std::vector<const Field*> fields;
  options.GetReflection()->ListFields(options, &fields);
  if (fields.empty()) return std::string(kind->name());
  const auto append = [&](std::string* label, const Field* field) {
    std::string value;
    google::protobuf::TextFormat::PrintFieldValueToString(options, field, -1, &value);
    if (field->enum_type() != nullptr) {
      value = Spelling(*options.GetReflection()->GetEnum(options, field));
    }
    absl::StrAppend(label, field->name(), "=", value);
  };
  return absl::StrCat(kind->name(), "(", absl::StrJoin(fields, ",", append), ")");
}

}  // namespace

std::map<std::string, const v1::Axis*> DoseAxes(const v1::Grid& grid) {
  std::vector<const Field*> fields;
  v1::Grid::GetReflection()->ListFields(grid, &fields);
  std::map<std::string, const v1::Axis*> axes;
  for (const Field* field : fields) {
    if (field->message_type() != v1::Axis::descriptor()) continue;
    axes.emplace(field->name(), google::protobuf::DynamicCastMessage<v1::Axis>(
                                    &v1::Grid::GetReflection()->GetMessage(grid, field)));
  }
  return axes;
}

std::vector<double> AxisValues(const v1::Axis& axis) {
  if (!axis.has_points()) return {axis.values().begin(), axis.values().end()};
  std::vector<double> values = {axis.from()};
  for (uint32_t i = 1; i + 1 < axis.points(); ++i) {
    const double along = i / (axis.points() - 1.0);
    values.push_back(
        Tidy(axis.scale() == v1::Axis::SCALE_LOG
                 ? std::pow(10, std::lerp(std::log10(axis.from()), std::log10(axis.to()), along))
                 : std::lerp(axis.from(), axis.to(), along)));
  }
  values.push_back(axis.to());
  return values;
}

std::set<std::string> AxesOf(const v1::Method& method) {
  std::set<std::string> names;
  for (const v1::Erosion& erosion : method.erosions()) {
    const auto& axes = TraitsOf(erosion).GetRepeatedExtension(v1::axes);
    names.insert(axes.begin(), axes.end());
  }
  return names;
}

uint32_t DefaultSteps(const v1::Method& method) {
  uint32_t steps = 0;
  for (const v1::Erosion& erosion : method.erosions()) {
    steps = std::max(steps, TraitsOf(erosion).GetExtension(v1::default_steps));
  }
  return steps;
}

uint32_t StepsOf(const v1::Method& method) {
  if (!method.stages().empty()) return method.stages_size();
  return method.has_steps() ? method.steps() : DefaultSteps(method);
}

std::map<std::string, bool> GridAxesOf(const v1::Method& method) {
  std::map<std::string, bool> axes;
  if (!method.stages().empty()) return axes;
  for (const v1::Erosion& erosion : method.erosions()) {
    for (const std::string& name : TraitsOf(erosion).GetRepeatedExtension(v1::axes)) {
      axes.try_emplace(name, true).first->second &=
          TraitsOf(erosion).HasExtension(v1::default_steps);
    }
  }
  return axes;
}

std::vector<Doses> DosesOf(const v1::Method& method, const v1::Grid& grid) {
  const auto given = DoseAxes(grid);
  std::vector<Doses> points(1);
  for (const auto& [name, optional] : GridAxesOf(method)) {
    const std::vector<double> values =
        given.contains(name) ? AxisValues(*given.at(name)) : std::vector{1.0};
    std::vector<Doses> crossed;
    for (const Doses& point : points) {
      for (const double value : values) crossed.emplace_back(point)[name] = value;
    }
    points = std::move(crossed);
  }
  return points;
}

double CountDoses(const v1::Method& method, const v1::Grid& grid) {
  const auto taken = GridAxesOf(method);
  double count = 1;
  for (const auto& [name, axis] : DoseAxes(grid)) {
    if (taken.contains(name)) count *= std::max<double>(axis->points(), axis->values_size());
  }
  return count;
}

Doses DosesReached(Doses whole, uint32_t step, uint32_t steps) {
  if (step == steps) return whole;
  const double share = static_cast<double>(step) / steps;
  // Independent noises add in variance.
  for (auto& [axis, dose] : whole) dose = Tidy(dose * (axis == "sigma" ? std::sqrt(share) : share));
  return whole;
}

const Field* GivenOption(const v1::Erosion& erosion, std::string_view name) {
  const Message& options = v1::Erosion::GetReflection()->GetMessage(erosion, KindOf(erosion));
  const Field* field = options.GetDescriptor()->FindFieldByName(name);
  return field != nullptr && options.GetReflection()->HasField(options, field) ? field : nullptr;
}

bool IsRandom(const v1::Method& method) {
  return std::ranges::any_of(method.erosions(), [](const v1::Erosion& erosion) {
    return TraitsOf(erosion).GetExtension(v1::random);
  });
}

std::vector<uint32_t> SeedsOf(const v1::Seeds& seeds) {
  if (!seeds.values().empty()) return {seeds.values().begin(), seeds.values().end()};
  std::vector<uint32_t> counted(CountSeeds(seeds));
  std::iota(counted.begin(), counted.end(), 0);
  return counted;
}

int64_t CountSeeds(const v1::Seeds& seeds) {
  return std::max<int64_t>({1, seeds.count(), seeds.values_size()});
}

std::string MethodLabel(const v1::Method& method) {
  if (method.erosions().empty()) return "none";
  if (!method.label().empty()) return method.label();
  std::string label = absl::StrJoin(
      method.erosions(), "+",
      [](std::string* text, const v1::Erosion& erosion) { text->append(ErosionLabel(erosion)); });
  if (method.has_steps()) absl::StrAppend(&label, " in ", Count(method.steps(), "step"));
  if (!method.stages().empty()) absl::StrAppend(&label, " in ", Count(StepsOf(method), "stage"));
  return label;
}

std::string ModelLabel(const v1::Model& model) {
  if (!model.label().empty()) return model.label();
  return model.source().empty() ? ArchitectureName(model) : model.source();
}

std::string ArchitectureName(const v1::Model& model) {
  return Spelling(*v1::Model::Architecture_descriptor()->FindValueByNumber(model.architecture()));
}

std::vector<std::string> EvaluationNames(const v1::SweepSpec& spec) {
  std::map<std::string, int> seen;
  std::vector<std::string> names;
  for (const v1::Evaluation& evaluation : spec.evaluate()) {
    std::string name = evaluation.name();
    if (name.empty()) {
      name = KindOf(evaluation)->name();
      if (const int nth = ++seen[name]; nth > 1) absl::StrAppend(&name, "_", nth);
    }
    names.push_back(std::move(name));
  }
  return names;
}

}  // namespace erode
