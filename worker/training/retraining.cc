#include "worker/training/retraining.h"

#include <algorithm>
#include <map>

#include <ATen/ops/empty.h>
#include <absl/strings/str_format.h>

#include "common/spec/course.h"
#include "common/spec/field_rules.h"
#include "common/status.h"
#include "worker/erosion/damage.h"
#include "worker/models/class_scores.h"
#include "worker/models/image/batch.h"
#include "worker/training/image_sgd.h"

namespace erode {
namespace {

using Report = absl::FunctionRef<absl::Status(std::string_view)>;

// The keys do not depend on the strategy or the injury, so that a seed's arms are paired.
enum class Purpose : uint8_t { kPicks, kOrder, kAugmentation };

absl::Status CheckPlan(const v1::RetrainPlan& plan) {
  const v1::RetrainSettings& settings = plan.settings();
  ERODE_RETURN_IF_ERROR(CheckFields(settings, "the task's settings"));
  const auto& course = plan.damage().course();
  const bool sound = !course.empty() && Retrains(*course.rbegin()) && settings.has_epochs() &&
                     settings.has_batch_size() && settings.has_anchors();
  return sound ? absl::OkStatus() : BadInput("the task's retraining is malformed");
}

class Therapy {
 public:
  Therapy(const v1::RetrainPlan& plan, const ImageGraph& graph, const v1::EncodedImages& pool,
          ImageSgd& sgd, Report report)
      : plan_(plan), graph_(graph), pool_(pool), sgd_(sgd), report_(report) {}

  absl::Status Run(const RetrainingPool::Draw& draw) {
    std::vector<int32_t> picks;
    for (uint32_t epoch = 0; epoch < plan_.settings().epochs(); ++epoch) {
      if (epoch == 0 || plan_.settings().redraw()) picks = draw(KeyFor(Purpose::kPicks, epoch));
      for (const int32_t image : picks) ++epochs_by_image_[image];
      ERODE_RETURN_IF_ERROR(RunEpoch(epoch, picks));
    }
    return absl::OkStatus();
  }

  v1::Result Describe(const v1::Vocabulary& vocabulary, int64_t frozen) const {
    v1::Result result;
    const auto add = [&](std::string_view scope, std::string_view name, auto value) {
      v1::Metric& metric = *result.add_metrics();
      metric.set_scope(scope);
      metric.set_name(name);
      metric.set_value(static_cast<double>(value));
    };
    add("", "images", epochs_by_image_.size());
    add("", "weights_frozen", frozen);
    for (int epoch = 0; const ClassTally& tally : epochs_) {
      const std::string scope = absl::StrCat("epoch ", ++epoch);
      add(scope, "train_accuracy", tally.accuracy());
      add(scope, "train_loss", tally.loss());
    }
    v1::Table& table = *result.add_tables();
    table.set_name("picks");
    for (const char* name : {"item", "label", "epochs"}) table.add_columns()->set_name(name);
    for (const auto& [image, epochs] : epochs_by_image_) {
      table.mutable_columns(0)->add_numbers(pool_.numbers(image));
      table.mutable_columns(1)->add_texts(vocabulary.classes().at(pool_.labels(image)));
      table.mutable_columns(2)->add_numbers(epochs);
    }
    return result;
  }

 private:
  StreamKey KeyFor(Purpose purpose, uint32_t epoch, uint32_t number = 0) const {
    const StreamKey step = Threefry({plan_.damage().seed(), static_cast<uint32_t>(purpose)},
                                    {plan_.damage().step(), epoch});
    return Threefry(step, {number, 0});
  }

  absl::Status RunEpoch(uint32_t epoch, const std::vector<int32_t>& picks) {
    const v1::RetrainSettings& settings = plan_.settings();
    const Permutation order(KeyFor(Purpose::kOrder, epoch), picks.size());
    ClassTally& seen = epochs_.emplace_back();
    Prediction prediction;
    for (uint32_t done = 0; done < picks.size();) {
      ERODE_RETURN_IF_ERROR(report_(absl::StrFormat("retraining seed %d at step %d, epoch %d/%d",
                                                    plan_.damage().seed(), plan_.damage().step(),
                                                    epoch + 1, settings.epochs())));
      std::optional<StreamKey> augmentation;
      if (settings.augment()) augmentation = KeyFor(Purpose::kAugmentation, epoch, done);
      std::vector<int32_t> batch(std::min<size_t>(settings.batch_size(), picks.size() - done));
      for (int32_t& image : batch) image = picks[order.Rank(done++)];
      std::vector<int32_t> labels(batch.size());
      std::ranges::transform(batch, labels.begin(),
                             [&](int32_t image) { return pool_.labels(image); });
      const at::Tensor logits =
          sgd_.Step(MakeImageBatch(graph_.network(), pool_, batch, augmentation), labels,
                    settings.learning_rate());
      std::span<const float> rest(logits.const_data_ptr<float>(), logits.numel());
      for (const int32_t label : labels) {
        prediction.Read(rest.first(graph_.classes()));
        rest = rest.subspan(graph_.classes());
        seen.Add(prediction, label);
      }
    }
    return absl::OkStatus();
  }

  const v1::RetrainPlan& plan_;
  const ImageGraph& graph_;
  const v1::EncodedImages& pool_;
  ImageSgd& sgd_;
  Report report_;
  std::map<int32_t, int> epochs_by_image_;
  std::vector<ClassTally> epochs_;
};

// Returns the number of weights.
int64_t FreezeInjured(const Damage& damage, const Anatomy& anatomy, ImageSgd& sgd) {
  int64_t frozen = 0;
  std::vector<uint8_t> flags;
  for (int tensor = 0; tensor < std::ssize(anatomy.tensors); ++tensor) {
    const int64_t injured = damage.FindInjured(tensor, flags);
    if (injured > 0) sgd.Freeze(tensor, flags);
    frozen += injured;
  }
  return frozen;
}

}  // namespace

absl::StatusOr<v1::StoredModel> Retrain(const v1::RetrainPlan& plan, const TrainedModel& start,
                                        RetrainingPool& pool, Report report) {
  ERODE_RETURN_IF_ERROR(CheckPlan(plan));
  const v1::Stage& step = *plan.damage().course().rbegin();
  ERODE_ASSIGN_OR_RETURN(const ImageGraph graph, ImageGraph::Build(start.stored().network()));
  ERODE_RETURN_IF_ERROR(pool.Check(step, graph));
  ERODE_ASSIGN_OR_RETURN(const Damage damage, Damage::Resolve(plan.damage(), start, "the model"));

  std::vector<at::Tensor> weights;
  DamageTally landed;
  for (int index = 0; const TensorInfo& tensor : start.anatomy().tensors) {
    weights.push_back(at::empty(tensor.shape, at::device(pool.device()).dtype(at::kFloat)));
    landed += damage.Write(index++, v1::DTYPE_FP32, weights.back());
  }
  const bool refit = plan.settings().refit_statistics();
  ImageSgd sgd(graph, weights, {.statistics = refit ? Statistics::kBatch : Statistics::kFrozen});
  const int64_t frozen = FreezeInjured(damage, start.anatomy(), sgd);
  sgd.runner().WeightsChanged();
  ERODE_ASSIGN_OR_RETURN(const auto draw, pool.Assess(step, plan.settings(), graph, sgd.runner()));
  Therapy therapy(plan, graph, pool.pool(), sgd, report);
  ERODE_RETURN_IF_ERROR(therapy.Run(draw));

  v1::StoredModel retrained;
  *retrained.mutable_model() = start.stored().model();
  *retrained.mutable_vocabulary() = start.stored().vocabulary();
  *retrained.mutable_network() = start.stored().network();
  *retrained.mutable_history() = therapy.Describe(retrained.vocabulary(), frozen);
  *retrained.mutable_noise() = damage.Report(landed, v1::DTYPE_FP32);
  if (const std::string& reason = start.stored().noise().undefined_reason(); !reason.empty()) {
    retrained.mutable_noise()->set_undefined_reason(reason);
  }
  for (const at::Tensor& weight : weights) {
    const at::Tensor values = weight.cpu();
    retrained.add_tensors(
        std::string_view(static_cast<const char*>(values.const_data_ptr()), values.nbytes()));
  }
  return retrained;
}

}  // namespace erode
