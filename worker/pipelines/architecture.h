// What a kind of model that workers train provides. To add one: a value in spec.proto, these
// functions, and an entry in architecture.cc.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

#include "erode/v1/training.pb.h"
#include "worker/models/trained_model.h"
#include "worker/pipelines/inputs.h"
#include "worker/pipelines/subject.h"
#include "worker/training/trainer.h"

namespace erode {

// What a training starts from, besides its settings.
struct Materials {
  v1::Dataset dataset;
  // These two are as in v1::TrainPlan.
  std::optional<v1::ImageNetwork> network;
  std::optional<v1::StoredModel> pretrained;
};

struct MaterialSources {
  // The model's, such as "model[0]", for errors.
  std::string path;
  InputReader& inputs;
  // That of the model's source, if it has one.
  std::filesystem::path folder;
};

// After `set_defaults`, each function takes a v1::Model with its defaults filled in.
struct Architecture {
  void (*set_defaults)(v1::Model&);
  absl::StatusOr<Materials> (*gather)(const v1::Model&, const MaterialSources&);
  // It reads no tensor.
  absl::StatusOr<Anatomy> (*anatomy)(const v1::StoredModel&);
  // As TrainModel, but gives no vocabulary.
  absl::StatusOr<v1::StoredModel> (*train)(const v1::TrainPlan&, const v1::Dataset&,
                                           v1::TrainingState, const TrainingHost&);
  std::unique_ptr<Subject> (*subject)(const TrainedModel&, const EngineOptions&, EngineProgress&);
  // The files of a checkpoint besides its weights, by name. One is config.json.
  std::map<std::string, std::string> (*describe)(const v1::StoredModel&);
};

// `model` is of a checked spec, or comes from a planner of this results version.
const Architecture& ArchitectureOf(const v1::Model& model);

// The model that a plan starts from, with no weights.
v1::StoredModel OutlineOf(const v1::TrainPlan& plan, const v1::Vocabulary& vocabulary);

// Carries out a plan that CheckTraining accepts, from `state`, which is empty at first.
absl::StatusOr<v1::StoredModel> TrainModel(const v1::TrainPlan& plan, const v1::Dataset& dataset,
                                           v1::TrainingState state, const TrainingHost& host);

// Reads the blob that a train task gave.
absl::StatusOr<std::unique_ptr<TrainedModel>> OpenTrainedModel(std::string_view blob);

}  // namespace erode
