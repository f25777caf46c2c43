// Generation on each device, checked against scoring, which keeps no keys and guesses nothing.
#include <ATen/ops/randn.h>

#include "tests/worker/each_device.h"
#include "worker/models/devices.h"
#include "worker/models/slot_attention.h"
#include "worker/pipelines/language_subject.h"

namespace erode {
namespace {

using Sequences = std::vector<v1::TokenSequence>;

TokenTree TreeOf(const Sequences& sequences, const TreeOptions& options = {}) {
  std::vector<const v1::TokenSequence*> pointers;
  for (const v1::TokenSequence& sequence : sequences) pointers.push_back(&sequence);
  return BuildTokenTree(pointers, options);
}

// Some are equal, and some are the beginnings of others.
Sequences Prompts(int count) {
  Sequences prompts(count);
  for (int number = 0; number < count; ++number) {
    for (int at = 0; at <= number % 13; ++at) {
      prompts[number].add_tokens(((at * 37) + (at >= 4 ? number / 3 : 0)) % kVocabulary);
    }
    prompts[number].set_scored_from(prompts[number].tokens_size());
  }
  return prompts;
}

bool EndsInASeventh(std::span<const int32_t> response) {
  return response.back() % 7 == 0 || response.size() == 40;
}

bool Never(std::span<const int32_t> /*response*/) { return false; }

class GeneratorTest : public DeviceTest {
 protected:
  GeneratorTest() { Erode(subject_, "all"); }

  void Erode(Subject& subject, const std::string& layers, double sigma = 0.1) {
    subject.Apply(Damage::Resolve(PointOf("gaussian_noise", layers, sigma), model_, "").value());
  }

  // Half precision rounds the two ways of computing apart, which decides some close calls.
  void ExpectGreedy(const Sequences& prompts, const std::vector<Tokens>& responses) {
    Sequences steps;
    for (size_t i = 0; v1::TokenSequence sequence : prompts) {
      for (const int32_t token : responses[i++]) {
        sequence.set_scored_from(sequence.tokens_size());
        sequence.add_tokens(token);
        steps.push_back(sequence);
      }
    }
    const auto scores = subject_.Score(TreeOf(steps), Greedy::kCompute).value();
    EXPECT_LE(std::ranges::count(scores, 0, &SequenceScore::greedy),
              fp32() ? 0 : steps.size() / 10);
  }

  const ModelFolder model_ = RandomModel(kTinyLlama);
  EngineProgress progress_;
  LanguageSubject subject_{model_, dtype(), {devices()}, progress_};
};

TEST_P(GeneratorTest, ResponsesAreGreedyAndEndWhenTold) {
  // Simulated devices are slow to start each operation.
  const Sequences prompts = Prompts(simulated() ? 30 : 300);
  // With the larger limit, the pool has room for only a few responses at a time.
  for (const int limit : {40, 30000}) {
    for (const int rows : {5, 1024}) {
      const auto responses =
          subject_.Generate(TreeOf(prompts, {.batch_rows = rows}), {limit, 0, 1, 0, EndsInASeventh})
              .value();
      ExpectGreedy(prompts, responses);
      for (const Tokens& response : responses) {
        for (size_t size = 1; size <= response.size(); ++size) {
          ASSERT_EQ(EndsInASeventh(std::span(response).first(size)), size == response.size());
        }
      }
    }
  }
}

TEST_P(GeneratorTest, GuessingAtLoopsChangesNoToken) {
  const Sequences prompts = Prompts(6);
  int64_t wasted_rows = 0;
  for (const double sigma : {0.0, 0.05, 0.1, 0.2, 0.3}) {
    Erode(subject_, "all", sigma);
    const TokenTree tree = TreeOf(prompts);
    progress_.tokens = 0;
    const auto responses = subject_.Generate(tree, {50, 0, 1, 0, Never}).value();
    wasted_rows += progress_.tokens - tree.rows - (int64_t{6} * 49);
    EXPECT_THAT(responses, testing::Each(testing::SizeIs(50)));
    ExpectGreedy(prompts, responses);
  }
  EXPECT_GT(wasted_rows, 0) << "no guess was ever wrong";
}

TEST_P(GeneratorTest, ASampleDependsOnTheSeedAndThePromptsNumberAlone) {
  const Sequences prompts = Prompts(10);
  Decoding decoding{30, 0.3, 0.9, 5, Never};
  const auto together = subject_.Generate(TreeOf(prompts), decoding).value();
  EXPECT_EQ(subject_.Generate(TreeOf(prompts), decoding).value(), together);
  int unchanged = 0;
  for (uint32_t i = 0; i < prompts.size(); ++i) {
    unchanged += subject_.Generate(TreeOf({prompts[i]}), decoding, i).value()[0] == together[i];
  }
  // In half precision, the batch changes the rounding enough to move some draws.
  EXPECT_GE(unchanged, fp32() ? 10 : 1);
  EXPECT_NE(subject_.Generate(TreeOf({prompts[0]}), decoding, 1).value()[0], together[0]);
  ++decoding.seed;
  EXPECT_NE(subject_.Generate(TreeOf(prompts), decoding).value(), together);
}

TEST_P(GeneratorTest, CachedKeysChangeNoToken) {
  const TokenTree tree = TreeOf(Prompts(30), {.batch_rows = 40});
  const Decoding decoding{12, 0, 1, 0, Never};
  for (const char* layers : {"1", "1/mlp", "3", "2", "3/attention"}) {
    LanguageSubject fresh(model_, dtype(), {devices(), 0}, progress_);
    Erode(fresh, layers);
    const auto expected = fresh.Generate(tree, decoding).value();
    Erode(subject_, layers);
    EXPECT_EQ(subject_.Generate(tree, decoding).value(), expected) << layers;
    EXPECT_GT(progress_.cache_bytes, 0);
  }
}

TEST_P(GeneratorTest, OverflowStillGivesTokens) {
  Erode(subject_, "all", 1e30);
  for (const double temperature : {0, 1}) {
    EXPECT_THAT(subject_.Generate(TreeOf(Prompts(3)), {4, temperature, 0.5, 0, Never}).value(),
                testing::Each(testing::ElementsAre(0, 0, 0, 0)));
  }
}

TEST_P(GeneratorTest, SlotsReadInPlaceAgreeWithSlotsGathered) {
  const std::vector<int32_t> slots = {7, 2, 9, 0, 4, 5};
  const std::vector<std::span<const int32_t>> paths = {slots, std::span(slots).first(1),
                                                       std::span(slots).last(3)};
  const at::Tensor queries = at::randn({3, 6, 20});
  const at::Tensor keys = at::randn({10, 2, 20});
  const at::Tensor values = at::randn({10, 2, 20});
  // Only the first row sees this slot.
  values[2].fill_(NAN);
  const auto attend = [&](const at::TensorOptions& options, bool in_place) {
    return SlotAttention(paths, in_place)
        .Attend(queries.to(options), keys.to(options), values.to(options), 0.3)
        .to(at::kCPU, at::kDouble);
  };
  const at::Tensor gathered =
      attend(at::device(DevicesOf(devices()).back()).dtype(ScalarTypeOf(dtype())), false);
  const double tolerance = fp32() ? 1e-5 : 0.05;
  EXPECT_TRUE(
      attend(at::kFloat, true).allclose(gathered, tolerance, tolerance, /*equal_nan=*/true));
  EXPECT_TRUE(gathered.slice(0, 1).isfinite().all().item<bool>());
}

ERODE_TEST_ON_EACH_DEVICE(GeneratorTest);

}  // namespace
}  // namespace erode
