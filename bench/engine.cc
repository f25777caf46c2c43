// Times the engine alone: damage, scoring and generation, and in fp32 an image model.
#include <algorithm>
#include <array>
#include <iostream>

#include <absl/functional/function_ref.h>
#include <absl/strings/str_format.h>
#include <absl/time/clock.h>

#include "common/files.h"
#include "common/status.h"
#include "tests/worker/random_image_model.h"
#include "tests/worker/random_model.h"
#include "worker/models/devices.h"
#include "worker/models/dtype.h"
#include "worker/models/footprint.h"
#include "worker/models/image/families.h"
#include "worker/pipelines/language_subject.h"
#include "worker/training/image_sgd.h"

namespace erode {
namespace {

constexpr std::string_view kUsage = R"(usage: engine_bench [DEVICES [DTYPE [MODEL]]]
  DEVICES  cpu (the default), cuda, or a list such as cuda:0,cuda:1
  DTYPE    fp32 (the default), bf16 or fp16
  MODEL    a model's folder, or a config.json to fill with random weights; by default GPT-2's)";

// The median of three, after one to warm up. Each piece of work ends by reading its result on the
// host, so no device is still busy when the clock stops.
double Seconds(absl::FunctionRef<void()> work) {
  work();
  std::array<double, 3> times;
  for (double& time : times) {
    const absl::Time start = absl::Now();
    work();
    time = absl::ToDoubleSeconds(absl::Now() - start);
  }
  std::ranges::sort(times);
  return times[1];
}

// Sequences that share no prefix.
TokenTree TreeOf(int count, uint32_t length, int scored_from, int vocabulary) {
  std::vector<v1::TokenSequence> sequences(count);
  std::vector<const v1::TokenSequence*> pointers;
  for (uint32_t number = 0; v1::TokenSequence& sequence : sequences) {
    for (uint32_t at = 0; at < length; ++at) {
      sequence.add_tokens(static_cast<int32_t>(Threefry({}, {number, at}).first % vocabulary));
    }
    sequence.set_scored_from(scored_from);
    pointers.push_back(&sequence);
    ++number;
  }
  return BuildTokenTree(pointers, {.share_prefixes = false});
}

void TimeDamage(Subject& subject) {
  const auto time = [&](std::string_view name, const v1::Erosion& erosion) {
    v1::Damage point;
    *point.mutable_method()->add_erosions() = erosion;
    point.mutable_doses()->insert({{"sigma", 0.01}, {"fraction", 0.1}});
    point.mutable_layers()->add_selectors("all");
    const Damage damage = Damage::Resolve(point, subject.model(), "the model").value();
    double weights = 0;
    const double seconds = Seconds([&] { weights = subject.Apply(damage).targeted; });
    absl::PrintF("%-16s %8.3f s %10.0f million weights/s\n", name, seconds,
                 weights / seconds / 1e6);
  };
  v1::Erosion erosion;
  erosion.mutable_synapse_pruning();
  time("synapse_pruning", erosion);
  erosion.mutable_gaussian_noise();
  time("gaussian_noise", erosion);
}

void TimePasses(LanguageSubject& subject, const Footprint& footprint) {
  const DecoderConfig& config = subject.config();
  const auto print = [](std::string_view name, double seconds, double tokens, double operations) {
    absl::PrintF("%-16s %8.3f s %10.0f tokens/s %10.0f GFLOP/s\n", name, seconds, tokens / seconds,
                 operations / seconds / 1e9);
  };
  const TokenTree texts = TreeOf(2, std::min(config.context, 512), 1, config.vocabulary);
  print("scoring", Seconds([&] { std::ignore = subject.Score(texts, Greedy::kSkip).value(); }),
        texts.rows, footprint.Operations(texts, 0));

  const int length = std::min(config.context / 2, 16);
  const TokenTree prompts = TreeOf(32, length, length, config.vocabulary);
  const Decoding decoding{.max_new_tokens = length,
                          .is_finished = [](std::span<const int32_t>) { return false; }};
  print("generation", Seconds([&] { std::ignore = subject.Generate(prompts, decoding).value(); }),
        prompts.sequences * length, footprint.Operations(prompts, length));
}

// The model of the decay and retraining experiment: VGG19 at 43% of its width, on CIFAR-100.
void TimeImages(c10::Device device) {
  v1::Model model;
  model.set_architecture(v1::Model::ARCHITECTURE_VGG19);
  model.set_width(0.43);
  model.set_batch_norm(true);
  const ImageGraph graph = ImageGraph::Build(NewImageNetwork(model, 32, 100)).value();
  const std::vector<at::Tensor> weights = CopiesOf(RandomWeights(graph), device);
  const LabelledBatch batch = RandomBatch(graph, 64);
  const auto time = [&](std::string_view name, absl::FunctionRef<void()> work) {
    const double seconds = Seconds(work);
    absl::PrintF("%-16s %8.3f s %10.0f images/s\n", name, seconds, batch.labels.size() / seconds);
  };
  ImageSgd sgd(graph, weights, {});
  time("classification", [&] { sgd.runner().Infer(batch.images); });
  time("retraining", [&] {
    sgd.Step(batch.images, batch.labels, 1e-4);
    std::ignore = weights.back().cpu();
  });
}

absl::StatusOr<ModelFolder> OpenModel(const std::string& path, v1::Dtype dtype) {
  if (path.empty()) return RandomModel(R"({"model_type": "gpt2"})", dtype);
  if (std::filesystem::is_directory(path)) return ModelFolder::Open(path);
  ERODE_ASSIGN_OR_RETURN(const std::string config, ReadFile(path));
  return RandomModel(config, dtype);
}

absl::Status Run(std::vector<std::string> arguments) {
  const std::vector<std::string> defaults = {"cpu", "fp32", ""};
  if (arguments.size() > defaults.size()) return BadInput(kUsage);
  arguments.insert(arguments.end(), defaults.begin() + std::ssize(arguments), defaults.end());
  constexpr std::array kDtypes = {v1::DTYPE_FP32, v1::DTYPE_BF16, v1::DTYPE_FP16};
  const auto* dtype = std::ranges::find(kDtypes, arguments[1],
                                        [](v1::Dtype each) { return TraitsOf(each).spec_name; });
  if (dtype == kDtypes.end() || arguments[0].starts_with('-')) return BadInput(kUsage);

  const EngineOptions options{.device = arguments[0]};
  ERODE_RETURN_IF_ERROR(SetUpEngine(options, 0));
  ERODE_ASSIGN_OR_RETURN(const ModelFolder model, OpenModel(arguments[2], *dtype));
  absl::PrintF("%d weights in %s on %s\n", model.anatomy().CountWeights(), arguments[1],
               DeviceNames(options));
  EngineProgress progress;
  LanguageSubject subject(model, *dtype, options, progress);
  TimeDamage(subject);
  TimePasses(subject, Footprint(model.config(), model.anatomy(), TraitsOf(*dtype).bytes,
                                options.device == "cpu"));
  if (*dtype == v1::DTYPE_FP32) TimeImages(DevicesOf(options.device).front());
  return absl::OkStatus();
}

}  // namespace
}  // namespace erode

int main(int argc, char** argv) {
  const absl::Status status = erode::Catching(absl::StatusCode::kInternal,
                                              [&] { return erode::Run({argv + 1, argv + argc}); });
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
