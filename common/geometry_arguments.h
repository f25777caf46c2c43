// The arguments of `erode geometry`, which the client hands on to erode-geometry.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <absl/strings/str_cat.h>

#include "common/text.h"

namespace erode {

inline constexpr const char* kGeometryHelp = "Measure the manifold geometry of a recording";

struct GeometryArguments {
  // `App` is CLI11's, which is slow to compile and which few readers of these need.
  template <typename App>
  void AddTo(App& command) {
    command
        .add_option("FILE", file, "A .npy of [classes, points, features], or [points, features]")
        ->required();
    auto* labelled =
        command.add_option("--labels", labels, "Each point's class: a .npy, text or CSV");
    command.add_option("--column", column, "The column of --labels to use")->needs(labelled);
    command.add_option("--kappa", kappa, "The margin")->capture_default_str();
    command.add_option("--samples", samples, "Random directions for each class")
        ->capture_default_str();
    command.add_option("--seed", seed, "For the directions and the shuffle")->capture_default_str();
    command.add_flag("--no-shuffled", no_shuffled, "Leave out the values for shuffled labels");
    command.add_flag("--json", json, "Print JSON");
  }

  // The words that AddTo reads back as these.
  std::vector<std::string> Words() const {
    std::vector<std::string> words = {"--kappa=" + FormatNumber(kappa),
                                      absl::StrCat("--samples=", samples),
                                      absl::StrCat("--seed=", seed)};
    if (!labels.empty()) words.push_back("--labels=" + labels);
    if (!column.empty()) words.push_back("--column=" + column);
    if (no_shuffled) words.emplace_back("--no-shuffled");
    if (json) words.emplace_back("--json");
    words.insert(words.end(), {"--", file});
    return words;
  }

  std::string file;
  std::string labels;
  std::string column;
  double kappa = 0;
  int64_t samples = 200;
  uint32_t seed = 0;
  bool no_shuffled = false;
  bool json = false;
};

}  // namespace erode
