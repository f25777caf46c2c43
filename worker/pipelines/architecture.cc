#include "worker/pipelines/architecture.h"

#include "common/spec/model_check.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "worker/models/image/folder.h"
#include "worker/models/weight_limits.h"
#include "worker/pipelines/image_architecture.h"
#include "worker/pipelines/image_subject.h"
#include "worker/pipelines/text_cnn_subject.h"
#include "worker/pipelines/text_dataset.h"
#include "worker/pipelines/untrusted.h"
#include "worker/training/text_cnn_learner.h"

namespace erode {
namespace {

template <typename Concrete>
std::unique_ptr<Subject> MakeSubject(const TrainedModel& model, const EngineOptions& options,
                                     EngineProgress& progress) {
  return std::make_unique<Concrete>(model, options, progress);
}

constexpr Architecture kTextCnn = {
    .set_defaults =
        [](v1::Model& model) {
          SetTextCnnDefaults(model);
          SetTextTrainingDefaults(*model.mutable_train());
        },
    .gather = [](const v1::Model& model,
                 const MaterialSources& sources) -> absl::StatusOr<Materials> {
      ERODE_ASSIGN_OR_RETURN(v1::Dataset dataset, At(sources.path + ".train.data",
                                                     ReadTextDataset(model, sources.inputs)));
      return Materials{std::move(dataset)};
    },
    .anatomy = [](const v1::StoredModel& stored) -> absl::StatusOr<Anatomy> {
      Anatomy anatomy = TextCnn(stored.model(), stored.vocabulary()).Dissect();
      ERODE_RETURN_IF_ERROR(CheckWeightCount(anatomy, kMaxTextWeights));
      return anatomy;
    },
    .train = TrainTextCnn,
    .subject = MakeSubject<TextCnnSubject>,
    .describe =
        [](const v1::StoredModel& stored) {
          return DescribeTextCnn(stored.model(), stored.vocabulary());
        }};

constexpr Architecture kImageModel = {
    .set_defaults = SetImageDefaults,
    .gather = GatherImageMaterials,
    .anatomy = [](const v1::StoredModel& stored) -> absl::StatusOr<Anatomy> {
      ERODE_ASSIGN_OR_RETURN(const ImageGraph graph, ImageGraph::Build(stored.network()));
      ERODE_RETURN_IF_ERROR(CheckWeightCount(graph.anatomy(), kMaxImageWeights));
      return graph.anatomy();
    },
    .train = TrainImageModel,
    .subject = MakeSubject<ImageSubject>,
    .describe = DescribeImageModel};

}  // namespace

const Architecture& ArchitectureOf(const v1::Model& model) {
  return IsImageModel(model) ? kImageModel : kTextCnn;
}

v1::StoredModel OutlineOf(const v1::TrainPlan& plan, const v1::Vocabulary& vocabulary) {
  v1::StoredModel outline;
  *outline.mutable_model() = plan.model();
  *outline.mutable_vocabulary() = vocabulary;
  if (plan.has_network()) *outline.mutable_network() = plan.network();
  return outline;
}

absl::StatusOr<v1::StoredModel> TrainModel(const v1::TrainPlan& plan, const v1::Dataset& dataset,
                                           v1::TrainingState state, const TrainingHost& host) {
  ERODE_ASSIGN_OR_RETURN(v1::StoredModel model,
                         ArchitectureOf(plan.model()).train(plan, dataset, std::move(state), host));
  *model.mutable_vocabulary() = dataset.vocabulary();
  return model;
}

absl::StatusOr<std::unique_ptr<TrainedModel>> OpenTrainedModel(std::string_view blob) {
  ERODE_ASSIGN_OR_RETURN(auto stored, ParseWhole<v1::StoredModel>(blob));
  ERODE_RETURN_IF_ERROR(CheckStoredModel(stored));
  ERODE_ASSIGN_OR_RETURN(Anatomy anatomy, ArchitectureOf(stored.model()).anatomy(stored));
  return TrainedModel::Open(std::move(stored), std::move(anatomy));
}

}  // namespace erode
