#include "worker/pipelines/architecture.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "common/spec/reflection.h"
#include "common/status.h"
#include "worker/pipelines/text_cnn_subject.h"
#include "worker/pipelines/text_dataset.h"
#include "worker/pipelines/untrusted.h"
#include "worker/training/text_cnn_learner.h"

namespace erode {
namespace {

template <typename Network>
Anatomy Dissect(const v1::Model& model, const v1::Vocabulary& vocabulary) {
  return Network(model, vocabulary).Dissect();
}

template <typename Concrete>
std::unique_ptr<Subject> MakeSubject(const TrainedModel& model, const EngineOptions& options,
                                     EngineProgress& progress) {
  return std::make_unique<Concrete>(model, options, progress);
}

constexpr std::array kArchitectures = {
    Architecture{v1::Model::ARCHITECTURE_TEXT_CNN, SetTextCnnDefaults, ReadTextDataset,
                 Dissect<TextCnn>, MakeTextCnnLearner, MakeSubject<TextCnnSubject>,
                 DescribeTextCnn},
};

}  // namespace

const Architecture& ArchitectureOf(const v1::Model& model) {
  const auto* found = std::ranges::find(kArchitectures, model.architecture(), &Architecture::kind);
  if (found == kArchitectures.end()) throw std::out_of_range("the architecture is unknown");
  return *found;
}

absl::StatusOr<std::unique_ptr<TrainedModel>> OpenTrainedModel(std::string_view blob) {
  ERODE_ASSIGN_OR_RETURN(auto stored, ParseWhole<v1::StoredModel>(blob));
  ERODE_RETURN_IF_ERROR(CheckStoredModel(stored));
  Anatomy anatomy = ArchitectureOf(stored.model()).anatomy(stored.model(), stored.vocabulary());
  return TrainedModel::Open(std::move(stored), std::move(anatomy));
}

}  // namespace erode
