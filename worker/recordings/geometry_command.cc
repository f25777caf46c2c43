#include "worker/recordings/geometry_command.h"

#include <algorithm>
#include <iostream>
#include <optional>

#include <nlohmann/json.hpp>

#include "common/geometry_arguments.h"
#include "common/spec/field_rules.h"
#include "common/status.h"
#include "common/text_table.h"
#include "worker/data/recording.h"

namespace erode {
namespace {

using Json = nlohmann::ordered_json;

// The command takes the values that a spec does.
absl::Status CheckOption(const std::string& name, double value) {
  return CheckBounds(value, *v1::Geometry::descriptor()->FindFieldByName(name), "--" + name);
}

// NaN comes out as null.
Json Overall(const LayerGeometry& geometry) {
  Json json;
  for (const GeometryMeasure& measure : kGeometryMeasures) {
    json[measure.name] = geometry.*measure.overall;
  }
  if (geometry.undefined_reason.empty()) {
    json["rank"] = static_cast<int>(geometry.rank);
    json["undefined"] = nullptr;
  } else {
    json["undefined"] = geometry.undefined_reason;
  }
  return json;
}

std::string AsJson(const Recording& recording, const GeometryOptions& options,
                   const LayerGeometry& found, const std::optional<LayerGeometry>& shuffled) {
  Json json = Overall(found);
  json["shuffled"] = shuffled.has_value() ? Overall(*shuffled) : Json();
  json["features"] = recording.points.features;
  json["kappa"] = options.kappa;
  json["samples"] = options.samples;
  json["seed"] = options.seed;
  for (size_t index = 0; index < recording.classes.size(); ++index) {
    Json& each = json["classes"].emplace_back();
    each["class"] = recording.names[index];
    each["points"] = recording.classes[index].size();
    for (const GeometryMeasure& measure : kGeometryMeasures) {
      if (measure.of_class == nullptr) continue;
      each[measure.name] =
          found.classes.empty() ? Json() : Json(found.classes[index].*measure.of_class);
    }
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string AsText(const Recording& recording, const LayerGeometry& found,
                   const std::optional<LayerGeometry>& shuffled) {
  size_t points = 0;
  for (const std::vector<int32_t>& members : recording.classes) points += members.size();
  std::string text = absl::StrCat(recording.classes.size(), " classes, ", Count(points, "point"),
                                  ", ", Count(recording.points.features, "feature"), "\n\n");
  if (!found.undefined_reason.empty()) {
    return absl::StrCat(text, "The geometry is undefined (", found.undefined_reason, ").\n");
  }
  std::vector<TextRow> overall = {{"measure", "value", "shuffled"}};
  std::vector<TextRow> by_class = {{"class", "points"}};
  for (size_t index = 0; index < recording.classes.size(); ++index) {
    by_class.push_back({recording.names[index], absl::StrCat(recording.classes[index].size())});
  }
  for (const GeometryMeasure& measure : kGeometryMeasures) {
    std::string floor;
    if (shuffled.has_value()) {
      floor = shuffled->classes.empty() ? "undefined" : Rounded(*shuffled.*measure.overall, 4);
    }
    overall.push_back({std::string(measure.name), Rounded(found.*measure.overall, 4), floor});
    if (measure.of_class == nullptr) continue;
    by_class.front().emplace_back(measure.name);
    for (size_t index = 0; index < found.classes.size(); ++index) {
      by_class[index + 1].push_back(Rounded(found.classes[index].*measure.of_class, 4));
    }
  }
  return absl::StrCat(text, RenderTable(std::move(overall)), "\n",
                      RenderTable(std::move(by_class)));
}

}  // namespace

absl::Status PrintGeometry(const GeometryArguments& arguments) {
  ERODE_RETURN_IF_ERROR(CheckOption("kappa", arguments.kappa));
  ERODE_RETURN_IF_ERROR(CheckOption("samples", static_cast<double>(arguments.samples)));
  ERODE_ASSIGN_OR_RETURN(const Recording recording,
                         ReadRecording(arguments.file, arguments.labels, arguments.column));
  const GeometryOptions options{arguments.samples, arguments.kappa, arguments.seed};
  const LayerGeometry found = MeasureGeometry(recording.points, recording.classes, options);
  std::optional<LayerGeometry> shuffled;
  if (!arguments.no_shuffled && found.undefined_reason.empty()) {
    shuffled =
        MeasureGeometry(recording.points, ShuffleLabels(recording.classes, options.seed), options);
  }
  std::cout << (arguments.json ? AsJson(recording, options, found, shuffled)
                               : AsText(recording, found, shuffled))
            << std::flush;
  return std::cout ? absl::OkStatus() : absl::UnavailableError("the results could not be written");
}

}  // namespace erode
