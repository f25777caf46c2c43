#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/plan.pb.h"
#include "erode/v1/task.pb.h"
#include "worker/pipelines/engine.h"
#include "worker/pipelines/inputs.h"

namespace erode {

struct LocatedModel {
  std::filesystem::path folder;
  // The commit, for a model from the hub.
  std::string revision;
  // A source that will always lead to these files.
  std::string pinned_source;
};

// What planning needs from the worker around it.
struct PlanningHost {
  // "cpu" or "cuda".
  std::string device_kind;
  InputReader& inputs;
  std::function<absl::StatusOr<LocatedModel>(const std::string& source)> locate_model;
  // Stores a blob and returns its digest.
  std::function<absl::StatusOr<std::string>(const std::string& content)> store_blob;
  std::function<absl::StatusOr<std::string>(const std::string& digest)> read_blob;
  // The tasks that the plan task waited for, with their results.
  std::function<absl::StatusOr<std::vector<v1::Run>>()> prerequisites;
  bool dry_run = false;
  // Where an intact image model is measured.
  EngineOptions engine;
};

// Pins and fingerprints each model, resolves the selectors, tokenises the inputs and lists the
// runs, each with the identities of its results. A fault in the spec or its inputs is
// InvalidArgument, and reads "FIELD: CAUSE". `payload` is that of the plan task.
absl::StatusOr<v1::Plan> PlanSweep(const v1::SweepSpec& spec, std::string_view payload,
                                   const PlanningHost& host);

// Equal for studies that can share a resident model.
std::string ModelKey(const v1::Study& study);

}  // namespace erode
