#include "worker/planning/training_planner.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/sha256.h"
#include "common/spec/check.h"
#include "common/spec/grid.h"
#include "common/spec/model_check.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/models/dtype.h"
#include "worker/pipelines/architecture.h"
#include "worker/pipelines/experiment.h"
#include "worker/pipelines/image_architecture.h"
#include "worker/pipelines/untrusted.h"
#include "worker/planning/course_points.h"
#include "worker/planning/image_estimates.h"
#include "worker/planning/run_list.h"

namespace erode {
namespace {

constexpr int64_t kMaxTrainings = 10'000;
// The axis of a train task by which the second round finds it.
constexpr std::string_view kKeyAxis = "key";

bool HasTrainingNoise(const v1::Damage& damage) {
  return !damage.method().erosions().empty() && damage.method().erosions(0).has_training_noise();
}

// The training that gives the model of a run.
struct Training {
  v1::TrainPlan plan;
  // The identity of its result.
  std::string key;
};

absl::StatusOr<Training> TrainingFor(v1::TrainPlan plan, uint32_t seed, const v1::Damage& damage,
                                     const Model& model, const PlanningHost& host) {
  plan.set_seed(seed);
  std::string identity =
      absl::StrCat("training, version ", kResultsVersion, "\n", CanonicalText(plan));
  if (plan.has_network()) absl::StrAppend(&identity, "\ndevice ", host.device_kind);
  if (HasTrainingNoise(damage)) {
    if (TotalEpochs(plan.model().train()) == 0) {
      return BadInput("grid.method: training_noise has nothing to act on with `epochs: 0`");
    }
    v1::Damage& noise = *plan.mutable_noise();
    *noise.mutable_method()->add_erosions() = damage.method().erosions(0);
    *noise.mutable_layers() = damage.layers();
    const double sigma = (*noise.mutable_doses())["sigma"] = damage.doses().at("sigma");
    noise.set_seed(damage.seed());
    ERODE_ASSIGN_OR_RETURN(const Damage resolved, Damage::Resolve(noise, model, "the model"));
    absl::StrAppend(&identity, "\n", resolved.DescribeTargets(), "\nsigma ", FormatNumber(sigma),
                    "\nseed ", noise.seed());
  }
  return Training{std::move(plan), Sha256Hex(identity)};
}

// The layers that a training ends with.
struct Shape {
  ModelView model;
  // Empty for a text model.
  v1::ImageNetwork network;
};

absl::StatusOr<Shape> ShapeOf(const v1::RunListing::Entry& entry, const std::string& path) {
  v1::StoredModel outline = OutlineOf(entry.training(), entry.vocabulary());
  ERODE_RETURN_IF_ERROR(At(path, CheckStoredModel(outline)));
  ERODE_ASSIGN_OR_RETURN(*outline.mutable_network(),
                         At(path + ".train.prune", FinalNetwork(entry.training())));
  ERODE_ASSIGN_OR_RETURN(Anatomy anatomy, ArchitectureOf(outline.model()).anatomy(outline));
  return Shape{ModelView(std::move(anatomy)), outline.network()};
}

absl::StatusOr<std::string> Store(const Message& message, const PlanningHost& host,
                                  v1::Plan& plan) {
  ERODE_ASSIGN_OR_RETURN(std::string digest, host.store_blob(message.SerializeAsString()));
  plan.add_blobs(digest);
  return digest;
}

// Reads what a model is trained from, and gives `entry` all but its blobs.
absl::StatusOr<Materials> Gather(v1::Model model, const std::string& path, const PlanningHost& host,
                                 v1::RunListing::Entry& entry) {
  LocatedModel located;
  if (!model.source().empty()) {
    ERODE_ASSIGN_OR_RETURN(located, At(path, host.locate_model(model.source())));
    // Its weights say which model it is.
    model.set_source("pretrained");
  }
  const Architecture& architecture = ArchitectureOf(model);
  architecture.set_defaults(model);
  ERODE_ASSIGN_OR_RETURN(Materials materials,
                         architecture.gather(model, {path, host.inputs, located.folder}));
  model.clear_label();
  model.mutable_train()->clear_data();
  model.mutable_train()->clear_images();
  model.mutable_train()->clear_seeds();
  v1::TrainPlan& training = *entry.mutable_training();
  *training.mutable_model() = std::move(model);
  if (materials.network.has_value()) *training.mutable_network() = *materials.network;
  *entry.mutable_vocabulary() = materials.dataset.vocabulary();
  entry.set_revision(located.revision);
  ERODE_RETURN_IF_ERROR(
      At(path, architecture.anatomy(OutlineOf(training, entry.vocabulary())).status()));
  return materials;
}

// Moves the probe and the pool to a blob of their own, since training does not read them.
absl::Status StoreRetrainingImages(v1::ImageSets& images, const PlanningHost& host,
                                   v1::Study& study, v1::Plan& plan) {
  v1::ImageSets sets;
  sets.set_allocated_probe(images.release_probe());
  sets.set_allocated_pool(images.release_pool());
  study.set_probe_size(sets.probe().labels_size());
  study.set_pool_size(sets.pool().labels_size());
  ERODE_ASSIGN_OR_RETURN(*study.mutable_retraining_images(), Store(sets, host, plan));
  return absl::OkStatus();
}

absl::StatusOr<int64_t> EstimateTraining(const v1::TrainPlan& training, const Shape& shape,
                                         const v1::Dataset& dataset) {
  const auto bytes = static_cast<int64_t>(dataset.ByteSizeLong());
  if (!training.has_network()) return EstimateTrainingBytes(shape.model.anatomy(), bytes);
  ERODE_ASSIGN_OR_RETURN(const ImageGraph graph, ImageGraph::Build(training.network()));
  const int64_t batch_size = std::min<int64_t>(training.model().train().batch_size(),
                                               dataset.images().training().labels_size());
  return EstimateImageTrainingBytes(graph, batch_size, bytes);
}

absl::StatusOr<RunEstimate> EstimateRun(const v1::Grid& grid, const v1::Study& study,
                                        const Shape& shape) {
  if (shape.network.layers().empty()) return EstimateTextCnnRun(study, shape.model.anatomy());
  ERODE_ASSIGN_OR_RETURN(const ImageGraph graph, ImageGraph::Build(shape.network));
  RunEstimate estimate = EstimateImageRun(study, graph, !grid.layers().empty());
  // A worker retrains between runs, and keeps their study meanwhile.
  if (!RetrainingsOf(grid).empty()) {
    const int64_t image_bytes = int64_t{3} * shape.network.size() * shape.network.size();
    estimate.memory_bytes +=
        EstimateImageTrainingBytes(graph, RetrainSettingsOf(grid).batch_size(),
                                   image_bytes * (study.pool_size() + study.probe_size()));
  }
  return estimate;
}

// Reads a model's data, prepares the evaluations on it, and fills in `entry`. Raises
// `training_bytes` to what training it needs.
absl::StatusOr<Shape> PrepareModel(const v1::SweepSpec& spec, int index, const PlanningHost& host,
                                   v1::RunListing::Entry& entry, int64_t& training_bytes,
                                   v1::Plan& plan) {
  const std::string path = ElementPath("model", index);
  ERODE_ASSIGN_OR_RETURN(Materials materials, Gather(spec.model(index), path, host, entry));
  ERODE_ASSIGN_OR_RETURN(Shape shape, ShapeOf(entry, path));
  v1::Dataset& dataset = materials.dataset;
  const auto prepare = [&](const v1::Evaluation& evaluation, const Pipeline& pipeline,
                           const std::string& place) {
    return pipeline.prepare_trained(
        evaluation, {place, host.inputs, dataset, shape.model.anatomy(), shape.network});
  };
  ERODE_ASSIGN_OR_RETURN(v1::Study study, PrepareStudy(spec, prepare));
  if (dataset.has_images()) {
    ERODE_RETURN_IF_ERROR(StoreRetrainingImages(*dataset.mutable_images(), host, study, plan));
    ERODE_RETURN_IF_ERROR(CheckPool(spec.grid(), study, ModelLabel(spec.model(index))));
  }
  v1::TrainPlan& training = *entry.mutable_training();
  ERODE_ASSIGN_OR_RETURN(*entry.mutable_study(), Store(study, host, plan));
  ERODE_ASSIGN_OR_RETURN(*training.mutable_dataset(), Store(dataset, host, plan));
  if (materials.pretrained.has_value()) {
    ERODE_ASSIGN_OR_RETURN(*training.mutable_pretrained(),
                           Store(*materials.pretrained, host, plan));
  }
  ERODE_ASSIGN_OR_RETURN(const int64_t bytes, EstimateTraining(training, shape, dataset));
  training_bytes = std::max(training_bytes, bytes);
  return shape;
}

// Adds a train task, unless the plan has an equal one.
absl::Status AddTraining(const Training& training, std::set<std::string>& keys, v1::Plan& plan) {
  if (!keys.insert(training.key).second) return absl::OkStatus();
  if (std::ssize(keys) > kMaxTrainings) {
    return BadInput("grid: needs over ", Count(kMaxTrainings, "model"), " to be trained");
  }
  v1::NewTask& task = *plan.add_tasks();
  task.set_kind(v1::TASK_KIND_TRAIN);
  task.set_payload(training.plan.SerializeAsString());
  (*task.mutable_axes())[kKeyAxis] = training.key;
  task.set_model_key(training.plan.dataset());
  v1::NewTask::Slot& slot = *task.add_results();
  slot.set_evaluation("model");
  slot.set_key(training.key);
  return absl::OkStatus();
}

// Adds the runs of one model of the spec.
class TrainedRunLister {
 public:
  // `blobs` holds the digests of trained models, by the keys of their trainings.
  TrainedRunLister(const v1::SweepSpec& spec, const v1::RunListing::Entry& entry,
                   const Shape& shape, const std::map<std::string, std::string>& blobs,
                   const PlanningHost& host, v1::Plan& plan)
      : spec_(spec),
        entry_(entry),
        shape_(shape),
        model_(shape.model),
        blobs_(blobs),
        host_(host),
        plan_(plan) {}

  absl::Status List(const v1::Model& model) {
    ERODE_ASSIGN_OR_RETURN(const auto grid,
                           ModelGrid::Resolve(spec_.grid(), model_, ModelLabel(model)));
    ERODE_ASSIGN_OR_RETURN(const std::string bytes, host_.read_blob(entry_.study()));
    const int first_task = plan_.tasks_size();
    std::string digests;
    for (const uint32_t seed : SeedsOf(model.train().seeds())) {
      ERODE_ASSIGN_OR_RETURN(study_, ParseWhole<v1::Study>(bytes));
      if (study_.evaluations_size() != spec_.evaluate_size()) {
        return BadInput("the task's study is malformed");
      }
      lists_.clear();
      ERODE_ASSIGN_OR_RETURN(const Training intact,
                             TrainingFor(entry_.training(), seed, {}, model_, host_));
      if (const auto blob = blobs_.find(intact.key); blob != blobs_.end()) {
        ERODE_RETURN_IF_ERROR(AddBaselines(blob->second));
        digests += blob->second;
      }
      ERODE_RETURN_IF_ERROR(grid.Visit([&](const GridPoint& point) { return Add(point, seed); }));
    }
    v1::PlanReport::Model& report = ReportModel(grid, study_, plan_);
    report.set_fingerprint(digests.empty() ? "" : Sha256Hex(digests));
    report.set_revision(entry_.revision());
    // A worker with a GPU runs a text model on its CPU too.
    if (!IsImageModel(model)) report.set_device_kind("cpu");
    ERODE_ASSIGN_OR_RETURN(const RunEstimate estimate, EstimateRun(spec_.grid(), study_, shape_));
    RecordEstimate(estimate, first_task, report, plan_);
    return absl::OkStatus();
  }

 private:
  // A model trained under noise is compared with the one that its seed gives without.
  absl::Status AddBaselines(const std::string& digest) {
    ERODE_ASSIGN_OR_RETURN(const std::string blob, host_.read_blob(digest));
    ERODE_ASSIGN_OR_RETURN(const auto intact, OpenTrainedModel(blob));
    ERODE_RETURN_IF_ERROR(CheckEvaluations(study_, *intact, Baselines::kAbsent));
    EngineProgress progress;
    const std::unique_ptr<Subject> subject =
        ArchitectureOf(intact->stored().model())
            .subject(*intact, {.device = host_.engine.device, .cache_bytes = 0}, progress);
    ERODE_ASSIGN_OR_RETURN(const Damage none, Damage::Resolve({}, *intact, ""));
    subject->Apply(none);
    for (v1::PreparedEvaluation& prepared : *study_.mutable_evaluations()) {
      ERODE_ASSIGN_OR_RETURN(const Pipeline* pipeline, FindPipeline(prepared.kind()));
      ERODE_RETURN_IF_ERROR(pipeline->add_baseline(prepared, *subject));
    }
    return absl::OkStatus();
  }

  absl::Status Add(GridPoint point, uint32_t seed) {
    ERODE_ASSIGN_OR_RETURN(const Training training,
                           TrainingFor(entry_.training(), seed, point.damage, model_, host_));
    auto list = lists_.find(training.key);
    if (list == lists_.end()) {
      // The runs of a model that a dry run has not trained get keys that no result has.
      const auto blob = blobs_.find(training.key);
      study_.set_trained(blob != blobs_.end() ? blob->second : training.key);
      study_.set_fingerprint(study_.trained());
      ERODE_ASSIGN_OR_RETURN(RunList started, RunList::Start(spec_, study_, host_, plan_));
      list = lists_.emplace(training.key, std::move(started)).first;
    }
    auto& erosions = *point.damage.mutable_method()->mutable_erosions();
    const bool shows_training = erosions.empty() || training.plan.has_noise();
    if (training.plan.has_noise()) erosions.erase(erosions.begin());
    point.axes["train_seed"] = absl::StrCat(seed);
    list->second.Add(point, shows_training);
    return absl::OkStatus();
  }

  const v1::SweepSpec& spec_;
  const v1::RunListing::Entry& entry_;
  const Shape& shape_;
  const Model& model_;
  const std::map<std::string, std::string>& blobs_;
  const PlanningHost& host_;
  v1::Plan& plan_;
  // These are of the training seed under way.
  v1::Study study_;
  std::map<std::string, RunList> lists_;
};

}  // namespace

absl::Status PlanTrainings(const v1::SweepSpec& spec, const PlanningHost& host, v1::Plan& plan) {
  if (TraitsOf(spec.dtype()).bytes != sizeof(float)) {
    return BadInput("dtype: ", ModelLabel(spec.model(0)), " runs only in fp32");
  }
  v1::RunListing listing;
  std::set<std::string> keys;
  double runs = 0;
  int64_t training_bytes = 0;
  for (int i = 0; i < spec.model_size(); ++i) {
    v1::RunListing::Entry& entry = *listing.add_models();
    ERODE_ASSIGN_OR_RETURN(const Shape shape,
                           PrepareModel(spec, i, host, entry, training_bytes, plan));
    const Model& model = shape.model;
    ERODE_ASSIGN_OR_RETURN(const auto grid,
                           ModelGrid::Resolve(spec.grid(), model, ModelLabel(spec.model(i))));
    const std::vector<uint32_t> seeds = SeedsOf(spec.model(i).train().seeds());
    ERODE_RETURN_IF_ERROR(CheckRunCount(runs += grid.CountPoints() * std::ssize(seeds)));
    for (const uint32_t seed : seeds) {
      ERODE_RETURN_IF_ERROR(grid.Visit([&](const GridPoint& point) -> absl::Status {
        ERODE_ASSIGN_OR_RETURN(const Training training,
                               TrainingFor(entry.training(), seed, point.damage, model, host));
        return AddTraining(training, keys, plan);
      }));
    }
  }
  // Models of different sizes may share a data set, and so a model key.
  for (v1::NewTask& task : *plan.mutable_tasks()) task.set_memory_bytes(training_bytes);
  v1::NewTask& next = *plan.add_tasks();
  next.set_kind(v1::TASK_KIND_PLAN);
  next.set_payload(listing.SerializeAsString());
  for (int i = 0; i + 1 < plan.tasks_size(); ++i) next.add_prerequisites(i);
  return absl::OkStatus();
}

absl::Status PlanTrainedRuns(const v1::SweepSpec& spec, const v1::RunListing& listing,
                             const PlanningHost& host, v1::Plan& plan) {
  ERODE_ASSIGN_OR_RETURN(const std::vector<v1::Run> trainings, host.prerequisites());
  std::map<std::string, std::string> blobs;
  for (const v1::Run& training : trainings) {
    if (training.results().empty()) {
      if (host.dry_run) continue;
      return absl::InternalError(absl::StrCat("train task ", training.id(), " gave no model"));
    }
    blobs[training.axes().at(kKeyAxis)] = training.results(0).blob();
  }
  for (int i = 0; i < spec.model_size(); ++i) {
    const v1::RunListing::Entry& entry = listing.models().at(i);
    ERODE_ASSIGN_OR_RETURN(const Shape shape, ShapeOf(entry, ElementPath("model", i)));
    ERODE_RETURN_IF_ERROR(
        TrainedRunLister(spec, entry, shape, blobs, host, plan).List(spec.model(i)));
  }
  return absl::OkStatus();
}

}  // namespace erode
