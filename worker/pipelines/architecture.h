// What an architecture that workers train provides. To add one: a value in spec.proto, these
// functions, and an entry in architecture.cc.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

#include "erode/v1/training.pb.h"
#include "worker/models/trained_model.h"
#include "worker/pipelines/inputs.h"
#include "worker/pipelines/subject.h"
#include "worker/training/learner.h"

namespace erode {

// After `set_defaults`, each function takes a v1::Model with its defaults filled in.
struct Architecture {
  v1::Model::Architecture kind;
  void (*set_defaults)(v1::Model&);
  absl::StatusOr<v1::Dataset> (*read_dataset)(const v1::Model&, InputReader&);
  Anatomy (*anatomy)(const v1::Model&, const v1::Vocabulary&);
  std::unique_ptr<Learner> (*learner)(const v1::Model&, const v1::Dataset&);
  std::unique_ptr<Subject> (*subject)(const TrainedModel&, const EngineOptions&, EngineProgress&);
  // The files of a checkpoint besides its weights, by name. One is config.json.
  std::map<std::string, std::string> (*describe)(const v1::Model&, const v1::Vocabulary&);
};

// `model` is of a checked spec, or comes from a planner of this results version.
const Architecture& ArchitectureOf(const v1::Model& model);

// Reads the blob that a train task gave.
absl::StatusOr<std::unique_ptr<TrainedModel>> OpenTrainedModel(std::string_view blob);

}  // namespace erode
