#include "worker/training/trainer.h"

#include <algorithm>
#include <optional>
#include <vector>

#include <absl/strings/str_format.h>

#include "common/status.h"
#include "worker/erosion/damage.h"
#include "worker/models/trained_model.h"

namespace erode {
namespace {

constexpr int kStepsPerReport = 16;

enum class Purpose : uint8_t { kWeights, kOrder, kStep };

class Trainer {
 public:
  Trainer(const v1::TrainPlan& plan, Learner& learner, v1::TrainingState state,
          const TrainingHost& host)
      : plan_(plan),
        settings_(plan.model().train()),
        learner_(learner),
        host_(host),
        state_(std::move(state)),
        adam_(learner.anatomy(), settings_.learning_rate()),
        model_(learner.anatomy()) {
    for (int tensor = 0; tensor < tensors(); ++tensor) {
      model_.View(std::as_bytes(adam_.weights(tensor)));
    }
  }

  absl::StatusOr<v1::StoredModel> Run() {
    if (plan_.has_noise()) {
      ERODE_ASSIGN_OR_RETURN(noise_, Damage::Resolve(plan_.noise(), model_, "the model"));
    }
    if (state_.epochs() == 0) {
      DrawWeights();
    } else {
      ERODE_RETURN_IF_ERROR(adam_.Restore(state_));
    }
    while (state_.epochs() < settings_.epochs()) {
      ERODE_RETURN_IF_ERROR(RunEpoch());
      adam_.Save(state_);
      if (state_.epochs() < settings_.epochs()) host_.save(state_);
    }
    return Finish();
  }

 private:
  int tensors() const { return static_cast<int>(model_.anatomy().tensors.size()); }

  StreamKey KeyFor(Purpose purpose, int64_t number) const {
    return Threefry({plan_.seed(), static_cast<uint32_t>(purpose)},
                    {static_cast<uint32_t>(number), static_cast<uint32_t>(number >> 32)});
  }

  void DrawWeights() {
    for (int tensor = 0; tensor < tensors(); ++tensor) {
      const StreamKey key = KeyFor(Purpose::kWeights, tensor);
      const float scale = learner_.InitialBound(tensor) * 0x1p-31F;
      for (uint32_t index = 0; float& weight : adam_.weights(tensor)) {
        weight =
            scale * static_cast<float>(static_cast<int32_t>(Threefry(key, {index++, 0}).first));
      }
    }
  }

  absl::Status RunEpoch() {
    const int64_t examples = learner_.examples();
    const Permutation order(KeyFor(Purpose::kOrder, state_.epochs()), examples);
    ClassTally seen;
    std::vector<int32_t> batch;
    for (int64_t done = 0; done < examples;) {
      if (adam_.steps() % kStepsPerReport == 0) {
        ERODE_RETURN_IF_ERROR(host_.report(
            absl::StrFormat("seed %d, epoch %d/%d at %d%%%s", plan_.seed(), state_.epochs() + 1,
                            settings_.epochs(), 100 * done / examples, latest_accuracy_)));
      }
      batch.resize(std::min<int64_t>(settings_.batch_size(), examples - done));
      for (int32_t& example : batch) example = order.Rank(done++);
      learner_.Step(batch, KeyFor(Purpose::kStep, adam_.steps()), adam_, seen);
      if (noise_.has_value()) AddNoise(noise_->WithDraw(adam_.steps()));
    }
    adam_.Settle();
    const ClassTally held_out = learner_.Test(adam_);
    state_.set_epochs(state_.epochs() + 1);
    Record("", held_out);
    Record("train_", seen);
    latest_accuracy_ = absl::StrFormat(", accuracy %.3f", held_out.accuracy());
    return absl::OkStatus();
  }

  void AddNoise(const Damage& noise) {
    const bool relative = plan_.noise().method().erosions(0).training_noise().relative();
    DamageTally step;
    for (int tensor = 0; tensor < tensors(); ++tensor) {
      if (!noise.Touches(tensor)) continue;
      // Adam's late updates add to a row just the same after noise, but a scale must see them.
      if (relative && model_.anatomy().tensors[tensor].part == Part::kEmbedding) adam_.Settle();
      step +=
          noise.Write(tensor, v1::DTYPE_FP32, std::as_writable_bytes(adam_.weights(tensor)).data());
    }
    v1::TrainingState::Noise& total = *state_.mutable_noise();
    total.set_targeted(step.targeted);
    total.set_changed(std::max(total.changed(), step.changed));
    total.set_noised(total.noised() + step.noised);
    total.set_noise_squares(total.noise_squares() + step.noise_squares);
    total.set_error_squares(total.error_squares() + step.error_squares);
  }

  void Record(std::string_view prefix, const ClassTally& tally) {
    const auto add = [&](std::string_view name, double value, v1::Metric::Direction direction) {
      v1::Metric& metric = *state_.mutable_history()->add_metrics();
      metric.set_scope(absl::StrCat("epoch ", state_.epochs()));
      metric.set_name(absl::StrCat(prefix, name));
      metric.set_value(value);
      metric.set_direction(direction);
    };
    add("accuracy", tally.accuracy(), v1::Metric::DIRECTION_HIGHER_IS_BETTER);
    add("loss", tally.loss(), v1::Metric::DIRECTION_LOWER_IS_BETTER);
  }

  v1::StoredModel Finish() {
    v1::StoredModel stored;
    *stored.mutable_model() = plan_.model();
    *stored.mutable_history() = state_.history();
    for (v1::TrainingState::Parameter& parameter : *state_.mutable_parameters()) {
      stored.add_tensors(std::move(*parameter.mutable_weights()));
    }
    if (noise_.has_value()) {
      const v1::TrainingState::Noise& total = state_.noise();
      *stored.mutable_noise() = noise_->Report({.targeted = total.targeted(),
                                                .changed = total.changed(),
                                                .noised = total.noised(),
                                                .noise_squares = total.noise_squares(),
                                                .error_squares = total.error_squares()},
                                               v1::DTYPE_FP32);
    }
    return stored;
  }

  const v1::TrainPlan& plan_;
  const v1::Training& settings_;
  Learner& learner_;
  const TrainingHost& host_;
  v1::TrainingState state_;
  Adam adam_;
  // Of Adam's weights, so that noise rewrites them in place.
  ModelView model_;
  std::optional<Damage> noise_;
  std::string latest_accuracy_;
};

}  // namespace

void SetTrainingDefaults(v1::Training& training) {
  if (!training.has_holdout()) training.set_holdout(0.1);
  if (!training.has_epochs()) training.set_epochs(3);
  if (!training.has_batch_size()) training.set_batch_size(64);
  if (!training.has_learning_rate()) training.set_learning_rate(0.001);
  if (!training.has_dropout()) training.set_dropout(0.5);
}

absl::StatusOr<v1::StoredModel> Train(const v1::TrainPlan& plan, Learner& learner,
                                      v1::TrainingState state, const TrainingHost& host) {
  return Trainer(plan, learner, std::move(state), host).Run();
}

}  // namespace erode
