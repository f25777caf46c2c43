#include "worker/training/trainer.h"

#include <algorithm>
#include <optional>
#include <vector>

#include <absl/strings/str_format.h>

#include "common/spec/model_check.h"
#include "common/status.h"
#include "worker/erosion/damage.h"
#include "worker/models/trained_model.h"

namespace erode {
namespace {

constexpr int kStepsPerReport = 16;

enum class Purpose : uint8_t { kWeights, kOrder, kStep };

class Trainer {
 public:
  Trainer(const v1::TrainPlan& plan, Learner& learner, v1::TrainingState& state,
          const TrainingHost& host)
      : plan_(plan),
        total_epochs_(TotalEpochs(plan.model().train())),
        learner_(learner),
        host_(host),
        state_(state),
        model_(learner.anatomy()) {
    for (int tensor = 0; tensor < tensors(); ++tensor) {
      model_.View(std::as_bytes(learner.weights(tensor)));
    }
  }

  absl::StatusOr<v1::StoredModel> Run(EpochRange epochs) {
    if (plan_.has_noise()) {
      ERODE_ASSIGN_OR_RETURN(noise_, Damage::Resolve(plan_.noise(), model_, "the model"));
    }
    if (state_.epochs() == epochs.first) {
      for (int tensor = 0; tensor < tensors(); ++tensor) {
        learner_.Initialize(tensor, KeyFor(Purpose::kWeights, tensor));
      }
    } else {
      ERODE_RETURN_IF_ERROR(learner_.Restore(state_));
    }
    if (state_.epochs() >= epochs.end) learner_.Save(state_);
    while (state_.epochs() < epochs.end) {
      ERODE_RETURN_IF_ERROR(RunEpoch());
      learner_.Save(state_);
      if (state_.epochs() < total_epochs_) host_.save(state_);
    }
    return Finish();
  }

 private:
  int tensors() const { return static_cast<int>(model_.anatomy().tensors.size()); }

  StreamKey KeyFor(Purpose purpose, int64_t number) const {
    return Threefry({plan_.seed(), static_cast<uint32_t>(purpose)},
                    {static_cast<uint32_t>(number), static_cast<uint32_t>(number >> 32)});
  }

  absl::Status RunEpoch() {
    const int64_t examples = learner_.examples();
    const Permutation order(KeyFor(Purpose::kOrder, state_.epochs()), examples);
    ClassTally seen;
    std::vector<int32_t> batch;
    for (int64_t done = 0; done < examples;) {
      if (state_.steps() % kStepsPerReport == 0) {
        ERODE_RETURN_IF_ERROR(host_.report(
            absl::StrFormat("seed %d, epoch %d/%d at %d%%%s", plan_.seed(), state_.epochs() + 1,
                            total_epochs_, 100 * done / examples, latest_accuracy_)));
      }
      batch.resize(learner_.BatchSize(examples - done));
      for (int32_t& example : batch) example = order.Rank(done++);
      learner_.Step(batch, KeyFor(Purpose::kStep, state_.steps()), seen);
      state_.set_steps(state_.steps() + 1);
      if (noise_.has_value()) AddNoise(noise_->WithDraw(state_.steps()));
    }
    const ClassTally held_out = learner_.Test();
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
      // Late updates add to a weight just the same after noise, but a scale must see them.
      learner_.Rewrite(tensor, /*exact=*/relative, [&] {
        step += noise.Write(tensor, v1::DTYPE_FP32,
                            std::as_writable_bytes(learner_.weights(tensor)).data());
      });
    }
    v1::TrainingState::Noise& total = *state_.mutable_noise();
    total.set_targeted(step.targeted);
    // Pruning leaves fewer weights to change.
    total.set_changed(
        std::clamp(total.changed(), step.changed, std::max(step.changed, step.targeted)));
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
    state_.clear_parameters();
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
  const uint32_t total_epochs_;
  Learner& learner_;
  const TrainingHost& host_;
  v1::TrainingState& state_;
  // Of the learner's weights, so that noise rewrites them in place.
  ModelView model_;
  std::optional<Damage> noise_;
  std::string latest_accuracy_;
};

}  // namespace

absl::StatusOr<v1::StoredModel> Train(const v1::TrainPlan& plan, Learner& learner,
                                      EpochRange epochs, v1::TrainingState& state,
                                      const TrainingHost& host) {
  return Trainer(plan, learner, state, host).Run(epochs);
}

}  // namespace erode
