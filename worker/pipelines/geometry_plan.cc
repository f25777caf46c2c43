#include "worker/pipelines/geometry_plan.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <absl/strings/ascii.h>

#include "common/spec/field_rules.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/analysis/geometry.h"
#include "worker/analysis/similarity.h"
#include "worker/analysis/streams.h"
#include "worker/erosion/random.h"
#include "worker/erosion/selection.h"
#include "worker/models/image/batch.h"
#include "worker/models/model_folder.h"
#include "worker/models/trained_model.h"
#include "worker/pipelines/activations.h"
#include "worker/pipelines/image_dataset.h"
#include "worker/pipelines/labelled_texts.h"
#include "worker/pipelines/text_dataset.h"

namespace erode {
namespace {

constexpr uint32_t kDefaultClasses = 100;
constexpr size_t kDefaultPoints = 50;
// The first layer of a full VGG or ResNet on CIFAR has this many.
constexpr int64_t kDefaultFeatures = 1 << 16;
// Of one layer, over all the examples.
constexpr int64_t kMaxValues = 1 << 30;
constexpr int64_t kMaxTokens = 10'000'000;
// Of one run.
constexpr int64_t kMaxClassValues = 150'000;

// The indexes of each class's examples, by its name.
using Candidates = std::map<std::string, std::vector<int32_t>>;

template <typename Names, typename Labels>
Candidates Group(const Names& names, const Labels& labels) {
  Candidates candidates;
  for (int32_t index = 0; const int32_t label : labels) candidates[names[label]].push_back(index++);
  return candidates;
}

// Keeps the first `count` in a random order.
void KeepSome(StreamKey key, size_t count, std::vector<int32_t>& indexes) {
  const Permutation order(key, indexes.size());
  std::vector<int32_t> kept(count);
  for (uint32_t place = 0; place < count; ++place) kept[place] = indexes[order.Rank(place)];
  indexes = std::move(kept);
}

// Starts `details` with the settings and the classes, and gives the examples, class by class.
absl::StatusOr<std::vector<int32_t>> ChooseExamples(const v1::Geometry& spec, Candidates candidates,
                                                    const std::string& path,
                                                    v1::PreparedGeometry& details) {
  if (candidates.size() < 2) {
    return BadInput(path, ": needs examples of two or more classes, and has ",
                    candidates.empty() ? "none" : "only " + Quoted(candidates.begin()->first));
  }
  const Permutation order(StreamFor(spec.seed(), Draw::kClasses), candidates.size());
  uint32_t place = 0;
  for (auto each = candidates.begin(); each != candidates.end();) {
    const bool kept = order.Rank(place++) < (spec.has_classes() ? spec.classes() : kDefaultClasses);
    each = kept ? std::next(each) : candidates.erase(each);
  }
  const auto& [smallest, fewest] = *std::ranges::min_element(
      candidates, {}, [](const auto& each) { return each.second.size(); });
  if (spec.points() > fewest.size()) {
    return BadInput(path, ".points: is ", spec.points(), ", and the class ", Quoted(smallest),
                    " has only ", Count(std::ssize(fewest), "example"));
  }
  v1::Geometry& settings = *details.mutable_settings();
  settings.set_points(spec.has_points() ? spec.points() : std::min(kDefaultPoints, fewest.size()));
  settings.set_samples(spec.has_samples() ? spec.samples() : GeometryOptions().samples);
  settings.set_kappa(spec.kappa());
  settings.set_seed(spec.seed());
  settings.set_shuffled(!spec.has_shuffled() || spec.shuffled());
  settings.set_per_class(!spec.has_per_class() || spec.per_class());

  std::vector<int32_t> chosen;
  for (auto& [name, indexes] : candidates) {
    KeepSome(StreamFor(spec.seed(), Draw::kExamples, details.classes_size()), settings.points(),
             indexes);
    chosen.insert(chosen.end(), indexes.begin(), indexes.end());
    details.add_classes(name);
  }
  settings.set_max_features(spec.has_max_features()
                                ? spec.max_features()
                                : std::min(kDefaultFeatures, kMaxValues / std::ssize(chosen)));
  return chosen;
}

absl::Status CheckLimits(const v1::PreparedGeometry& details, const std::string& path) {
  const SurveyOptions options = SurveyOptionsOf(details);
  for (const auto& layer : details.layers()) {
    if (options.examples * std::min(layer.features(), options.max_features) <= kMaxValues) continue;
    return BadInput(path, ".max_features: leaves ", Quoted(layer.name()), " too large; with ",
                    Count(options.examples, "example"), " the limit is ",
                    Count(kMaxValues / options.examples, "feature"));
  }
  const int64_t values = int64_t{3} * details.classes_size() * details.layers_size();
  if (!details.settings().per_class() || values <= kMaxClassValues) return absl::OkStatus();
  return BadInput(path, ".per_class: would keep ", Count(values, "value"),
                  " of each run; the limit is ", Count(kMaxClassValues, "value"));
}

// Adds the layers that the spec selects.
absl::StatusOr<v1::PreparedEvaluation> Finish(const v1::Geometry& spec, const Anatomy& anatomy,
                                              const GeometryLayers& layers, const std::string& path,
                                              v1::PreparedGeometry details) {
  std::set<int> blocks;
  for (const v1::LayerSubset& subset : ExpandEach(spec.layers(), anatomy)) {
    ERODE_ASSIGN_OR_RETURN(const Selection selection,
                           At(path + ".layers", Select(subset, anatomy, "the model")));
    for (const auto& [tensor, heads] : selection) blocks.insert(anatomy.tensors[tensor].block);
  }
  for (const auto& layer : layers) {
    if (blocks.empty() || blocks.contains(layer.block())) *details.add_layers() = layer;
  }
  if (details.layers().empty()) {
    return BadInput(path, ".layers: ", Quoted(SubsetLabel(spec.layers())), " lies in no block");
  }
  ERODE_RETURN_IF_ERROR(CheckLimits(details, path));
  v1::PreparedEvaluation prepared;
  prepared.set_details(details.SerializeAsString());
  return prepared;
}

void AddText(std::span<const int32_t> words, v1::PreparedGeometry& details) {
  v1::EncodedTexts& texts = *details.mutable_texts();
  texts.mutable_words()->Add(words.begin(), words.end());
  texts.add_ends(texts.words_size());
  // An example's place gives its class.
  texts.add_labels(0);
}

// Gives the texts that are not blank, in an order that owes nothing to the input's.
absl::StatusOr<std::vector<std::string>> ReadRawTexts(const v1::LabelledTexts& data,
                                                      InputReader& inputs, Candidates& candidates) {
  std::vector<std::string> texts;
  ERODE_RETURN_IF_ERROR(
      ScanLabelledTexts(data, inputs, [&](std::string_view text, std::string_view label) {
        if (absl::StripAsciiWhitespace(text).empty()) return absl::OkStatus();
        candidates[std::string(label)].push_back(static_cast<int32_t>(texts.size()));
        texts.emplace_back(text);
        return absl::OkStatus();
      }));
  for (auto& [name, indexes] : candidates) {
    std::ranges::sort(indexes, {}, [&](int32_t index) -> std::string& { return texts[index]; });
    if (!data.has_sample()) continue;
    KeepSome({}, std::max(std::lround(data.sample() * std::ssize(indexes)), 1L), indexes);
  }
  return texts;
}

absl::Status ChooseImages(const v1::Geometry& spec, const TrainedContext& context,
                          v1::PreparedGeometry& details) {
  if (spec.has_data()) {
    return BadInput(context.path, ".data: is for texts; an image model takes `images`");
  }
  const auto choose = [&](const auto& classes, const v1::EncodedImages& images) -> absl::Status {
    ERODE_ASSIGN_OR_RETURN(
        const std::vector<int32_t> chosen,
        ChooseExamples(spec, Group(classes, images.labels()), context.path, details));
    v1::EncodedImages& taken = *details.mutable_images() = TakeImages(images, chosen);
    taken.clear_numbers();
    taken.clear_files();
    std::ranges::fill(*taken.mutable_labels(), 0);
    return absl::OkStatus();
  };
  if (!spec.has_images()) {
    return choose(context.dataset.vocabulary().classes(), context.dataset.images().test());
  }
  ERODE_ASSIGN_OR_RETURN(const NamedImages named,
                         At(context.path + ".images",
                            ReadNamedImages(spec.images(), context.network, context.inputs)));
  return choose(named.classes, named.images);
}

absl::Status ChooseTexts(const v1::Geometry& spec, const TrainedContext& context,
                         v1::PreparedGeometry& details) {
  if (spec.has_images()) {
    return BadInput(context.path, ".images: is for image models; a text model takes `data`");
  }
  v1::Vocabulary vocabulary = context.dataset.vocabulary();
  v1::EncodedTexts texts = context.dataset.held_out();
  if (spec.has_data()) {
    ERODE_ASSIGN_OR_RETURN(
        texts, At(context.path + ".data", ReadNamedTexts(spec.data(), vocabulary, context.inputs)));
  }
  ERODE_ASSIGN_OR_RETURN(
      const std::vector<int32_t> chosen,
      ChooseExamples(spec, Group(vocabulary.classes(), texts.labels()), context.path, details));
  for (const int32_t text : chosen) AddText(WordsOf(texts, text), details);
  return absl::OkStatus();
}

bool IsSoundChoice(const v1::PreparedGeometry& details, const GeometryLayers& layers) {
  v1::Geometry settings = details.settings();
  settings.set_classes(details.classes_size());
  if (!VisitMessages(settings, CheckFields).ok() || !settings.has_points() ||
      !settings.has_samples() || !settings.has_max_features() || details.layers().empty()) {
    return false;
  }
  for (int previous = -1; const auto& layer : details.layers()) {
    if (layer.block() <= previous || layer.block() >= std::ssize(layers)) return false;
    previous = layer.block();
    if (layer.features() != layers[previous].features()) return false;
  }
  return CheckLimits(details, "").ok();
}

bool FitsLanguageModel(const v1::PreparedGeometry& details, const ModelFolder& folder) {
  const DecoderConfig& config = folder.config();
  const v1::EncodedTexts& texts = details.texts();
  if (!IsSoundChoice(details, ListLayers(folder.anatomy(), config)) ||
      !IsSound(texts, config.vocabulary, 1) || details.start_tokens() < 0 ||
      texts.ends_size() != SurveyOptionsOf(details).examples || !details.baselines().empty()) {
    return false;
  }
  for (int text = 0; text < texts.ends_size(); ++text) {
    const int64_t length = std::ssize(WordsOf(texts, text));
    if (length <= details.start_tokens() || length > config.context) return false;
  }
  return true;
}

bool FitsTrainedModel(const v1::PreparedGeometry& details, const TrainedModel& model,
                      bool has_baseline) {
  const v1::StoredModel& stored = model.stored();
  const absl::StatusOr<GeometryLayers> layers = ListLayers(model.anatomy(), stored.network());
  if (!layers.ok() || !IsSoundChoice(details, *layers)) return false;
  const int64_t examples = SurveyOptionsOf(details).examples;
  const auto is_whole = [&](const v1::PreparedGeometry::Baseline& baseline) {
    return baseline.products_size() ==
               (baseline.undefined_reason().empty() ? CountProducts(examples) : 0) &&
           std::ranges::all_of(baseline.products(), [](float each) { return std::isfinite(each); });
  };
  const bool sound_examples =
      stored.network().layers().empty()
          ? IsSound(details.texts(), stored.vocabulary().words_size(), 1) &&
                details.texts().ends_size() == examples
          : IsSound(details.images(), 1) && details.images().labels_size() == examples;
  return sound_examples && details.baselines_size() == (has_baseline ? details.layers_size() : 0) &&
         std::ranges::all_of(details.baselines(), is_whole);
}

}  // namespace

absl::StatusOr<v1::PreparedEvaluation> PrepareGeometry(const v1::Evaluation& evaluation,
                                                       const PrepareContext& context) {
  const v1::Geometry& spec = evaluation.geometry();
  if (spec.has_images()) {
    return BadInput(context.path, ".images: is for image models; a language model takes `data`");
  }
  const std::string path = context.path + ".data";
  if (!spec.has_data()) return BadInput(path, ": is required for a language model");
  Candidates candidates;
  ERODE_ASSIGN_OR_RETURN(const std::vector<std::string> texts,
                         At(path, ReadRawTexts(spec.data(), context.inputs, candidates)));
  v1::PreparedGeometry details;
  ERODE_ASSIGN_OR_RETURN(const std::vector<int32_t> chosen,
                         ChooseExamples(spec, std::move(candidates), context.path, details));
  details.mutable_settings()->set_pooling(std::max(spec.pooling(), v1::Geometry::POOLING_MEAN));
  details.set_start_tokens(static_cast<int32_t>(context.tokenizer.prefix().size()));
  for (const int32_t text : chosen) {
    ERODE_ASSIGN_OR_RETURN(std::vector<int32_t> tokens, At(path, context.Encode(texts[text])));
    tokens.resize(std::min<size_t>(tokens.size(), context.config.context));
    if (std::ssize(tokens) <= details.start_tokens()) {
      return BadInput(path, ": the text ", Quoted(texts[text]), " has no tokens");
    }
    AddText(tokens, details);
    if (details.texts().words_size() > kMaxTokens) {
      return BadInput(path, ": the chosen texts make over ", Count(kMaxTokens, "token"));
    }
  }
  return Finish(spec, context.anatomy, ListLayers(context.anatomy, context.config), context.path,
                std::move(details));
}

absl::StatusOr<v1::PreparedEvaluation> PrepareTrainedGeometry(const v1::Evaluation& evaluation,
                                                              const TrainedContext& context) {
  const v1::Geometry& spec = evaluation.geometry();
  if (spec.pooling() != v1::Geometry::POOLING_UNSPECIFIED) {
    return BadInput(context.path, ".pooling: is for language models");
  }
  v1::PreparedGeometry details;
  ERODE_RETURN_IF_ERROR(
      (context.network.layers().empty() ? ChooseTexts : ChooseImages)(spec, context, details));
  ERODE_ASSIGN_OR_RETURN(const GeometryLayers layers, ListLayers(context.anatomy, context.network));
  return Finish(spec, context.anatomy, layers, context.path, std::move(details));
}

bool FitsGeometry(const v1::PreparedEvaluation& prepared, const Model& model, bool has_baseline) {
  const auto details = DetailsOf<v1::PreparedGeometry>(prepared);
  const auto* trained = dynamic_cast<const TrainedModel*>(&model);
  return trained != nullptr ? FitsTrainedModel(details, *trained, has_baseline)
                            : FitsLanguageModel(details, dynamic_cast<const ModelFolder&>(model));
}

}  // namespace erode
