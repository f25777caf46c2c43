#include "worker/pipelines/image_architecture.h"

#include <algorithm>

#include "common/spec/model_check.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "worker/models/devices.h"
#include "worker/models/image/families.h"
#include "worker/models/image/folder.h"
#include "worker/models/image/pruning.h"
#include "worker/pipelines/image_dataset.h"
#include "worker/pipelines/pipeline.h"
#include "worker/training/image_learner.h"

namespace erode {
namespace {

constexpr int kDefaultSize = 32;

using Tensors = std::vector<std::string>;

double DefaultLearningRate(const v1::Model& model) {
  return model.source().empty() && model.batch_norm() ? 0.05 : 0.01;
}

Tensors TakeTensors(v1::StoredModel& model) {
  Tensors tensors;
  std::ranges::move(*model.mutable_tensors(), std::back_inserter(tensors));
  model.clear_tensors();
  return tensors;
}

absl::StatusOr<Materials> GatherNew(const v1::Model& model, const MaterialSources& sources) {
  const std::string path = sources.path + ".train.images";
  const v1::LabelledImages& images = model.train().images();
  const int size = images.has_size() ? static_cast<int>(images.size()) : kDefaultSize;
  // Before the images are read, which may take long.
  ERODE_RETURN_IF_ERROR(
      At(path + ".size", ImageGraph::Build(NewImageNetwork(model, size, 2))).status());
  Materials materials;
  ERODE_ASSIGN_OR_RETURN(materials.dataset,
                         At(path, ReadImageDataset(model.train(), size, nullptr, sources.inputs)));
  materials.network = NewImageNetwork(model, size, materials.dataset.vocabulary().classes_size());
  return materials;
}

absl::StatusOr<Materials> GatherPretrained(const v1::Model& model, const MaterialSources& sources) {
  const v1::Training& training = model.train();
  std::optional<int> size;
  if (training.images().has_size()) size = training.images().size();
  ERODE_ASSIGN_OR_RETURN(v1::StoredModel pretrained,
                         At(sources.path, ReadImageModel(sources.folder, size)));
  v1::ImageNetwork network = pretrained.network();
  v1::ImageLayer& last = *network.mutable_layers()->rbegin();
  const auto& names = pretrained.vocabulary().classes();
  const KeptHead head{last.channels(), {names.begin(), names.end()}};
  const bool keeps_head = training.epochs() == 0;
  ERODE_ASSIGN_OR_RETURN(
      v1::Dataset dataset,
      At(sources.path + ".train.images",
         ReadImageDataset(training, network.size(), keeps_head ? &head : nullptr, sources.inputs)));
  if (!keeps_head) {
    if (last.bias()) pretrained.mutable_tensors()->RemoveLast();
    pretrained.mutable_tensors()->RemoveLast();
    last.set_channels(dataset.vocabulary().classes_size());
    last.set_bias(true);
  }
  // So that other sizes and classes share the blob.
  pretrained.clear_network();
  pretrained.clear_vocabulary();
  return Materials{std::move(dataset), std::move(network), std::move(pretrained)};
}

absl::StatusOr<Tensors> FetchPretrained(const v1::TrainPlan& plan, const Anatomy& anatomy,
                                        const TrainingHost& host) {
  if (plan.pretrained().empty()) return Tensors();
  ERODE_ASSIGN_OR_RETURN(const std::string blob, host.read_blob(plan.pretrained()));
  ERODE_ASSIGN_OR_RETURN(auto pretrained, ParseWhole<v1::StoredModel>(blob));
  Tensors tensors = TakeTensors(pretrained);
  const auto fits = [](const std::string& bytes, const TensorInfo& tensor) {
    return bytes.size() == tensor.size() * sizeof(float);
  };
  if (std::ranges::mismatch(tensors, anatomy.tensors, fits).in1 == tensors.end()) return tensors;
  return BadInput("the task's pretrained model is malformed");
}

}  // namespace

void SetImageDefaults(v1::Model& model) {
  if (model.source().empty()) {
    if (!model.has_width()) model.set_width(1);
    if (!model.has_batch_norm()) model.set_batch_norm(true);
  }
  v1::Training& training = *model.mutable_train();
  if (!training.has_epochs()) training.set_epochs(30);
  if (training.has_prune() && !training.prune().has_epochs()) {
    training.mutable_prune()->set_epochs(training.epochs());
  }
  if (!training.has_holdout() && TotalEpochs(training) > 0) training.set_holdout(0.1);
  if (!training.has_pool()) training.set_pool(0.1);
  if (!training.has_probe()) training.set_probe(0.05);
  if (!training.has_batch_size()) training.set_batch_size(64);
  if (!training.has_learning_rate()) training.set_learning_rate(DefaultLearningRate(model));
  if (!training.has_momentum()) training.set_momentum(0.9);
  if (!training.has_weight_decay()) training.set_weight_decay(0.0005);
  if (!training.has_augment()) training.set_augment(true);
}

absl::StatusOr<Materials> GatherImageMaterials(const v1::Model& model,
                                               const MaterialSources& sources) {
  if (model.train().pool() + model.train().probe() >= 1) {
    return BadInput(sources.path, ".train: `pool` and `probe` together leave no other images");
  }
  return model.source().empty() ? GatherNew(model, sources) : GatherPretrained(model, sources);
}

absl::StatusOr<v1::StoredModel> TrainImageModel(const v1::TrainPlan& plan,
                                                const v1::Dataset& dataset, v1::TrainingState state,
                                                const TrainingHost& host) {
  const v1::Training& training = plan.model().train();
  const auto train = [&](const ImageGraph& graph, EpochRange epochs,
                         Tensors start) -> absl::StatusOr<v1::StoredModel> {
    const auto learner = MakeImageLearner(graph, training, dataset.images(), epochs,
                                          std::move(start), DevicesOf(host.device).front());
    ERODE_ASSIGN_OR_RETURN(v1::StoredModel model, Train(plan, *learner, epochs, state, host));
    *model.mutable_network() = graph.network();
    return model;
  };
  ERODE_ASSIGN_OR_RETURN(const ImageGraph whole, ImageGraph::Build(plan.network()));
  Tensors tensors;
  if (state.epochs() == 0) {
    ERODE_ASSIGN_OR_RETURN(tensors, FetchPretrained(plan, whole.anatomy(), host));
  }
  if (!training.has_prune()) return train(whole, {0, training.epochs()}, std::move(tensors));

  ERODE_ASSIGN_OR_RETURN(const ImageGraph narrow, NarrowGraph(whole, training.prune().keep()));
  if (state.epochs() <= training.epochs()) {
    ERODE_ASSIGN_OR_RETURN(auto unpruned, train(whole, {0, training.epochs()}, std::move(tensors)));
    tensors = PruneFilters(whole, narrow, TakeTensors(unpruned));
  }
  ERODE_ASSIGN_OR_RETURN(
      v1::StoredModel model,
      train(narrow, {training.epochs(), TotalEpochs(training)}, std::move(tensors)));
  const auto record = [&](std::string_view scope, const ImageGraph& graph) {
    AddMetric(*model.mutable_history(), scope, "weights",
              static_cast<double>(graph.anatomy().CountWeights()));
  };
  record("before pruning", whole);
  record("after pruning", narrow);
  return model;
}

absl::StatusOr<v1::ImageNetwork> FinalNetwork(const v1::TrainPlan& plan) {
  const v1::Training& training = plan.model().train();
  if (!training.has_prune()) return plan.network();
  ERODE_ASSIGN_OR_RETURN(const ImageGraph whole, ImageGraph::Build(plan.network()));
  ERODE_ASSIGN_OR_RETURN(const ImageGraph narrow, NarrowGraph(whole, training.prune().keep()));
  return narrow.network();
}

}  // namespace erode
