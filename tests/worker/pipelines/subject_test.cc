// The engine on each device that this machine has, in each dtype, with small random models.
#include <map>
#include <string>
#include <vector>

#include <ATen/ops/empty.h>
#include <gtest/gtest.h>

#include "tests/worker/each_device.h"
#include "worker/models/devices.h"
#include "worker/models/footprint.h"
#include "worker/pipelines/language_subject.h"

namespace erode {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

// Forty sequences of twenty tokens, which branch after 5 and after 15.
TokenTree Tree(const TreeOptions& options, int scored_from = 12) {
  std::vector<v1::TokenSequence> sequences(40);
  std::vector<const v1::TokenSequence*> pointers;
  for (int number = 0; v1::TokenSequence& sequence : sequences) {
    for (int at = 0; at < 20; ++at) {
      sequence.add_tokens(((at * 37) + (at >= 5) * (number / 4) + (at >= 15) * number) %
                          kVocabulary);
    }
    sequence.set_scored_from(scored_from);
    pointers.push_back(&sequence);
    ++number;
  }
  return BuildTokenTree(pointers, options);
}

class SubjectTest : public DeviceTest {
 protected:
  LanguageSubject Make(int64_t cache_bytes) {
    return {model_, dtype(), {devices(), cache_bytes}, progress_};
  }

  static std::vector<double> Score(LanguageSubject& subject, const std::string& layers,
                                   const TokenTree& tree) {
    const v1::Damage point = PointOf("synapse_pruning+gaussian_noise", layers, 0.03);
    subject.Apply(Damage::Resolve(point, subject.model(), "model").value());
    const std::vector<SequenceScore> scores = subject.Score(tree, Greedy::kCompute).value();
    std::vector<double> sums;
    sums.reserve(scores.size());
    for (const SequenceScore& score : scores) sums.push_back(score.log_likelihood);
    return sums;
  }

  const ModelFolder model_ = RandomModel(kTinyLlama);
  const TokenTree tree_ = Tree({.batch_rows = 50});
  const int64_t entry_bytes_ = tree_.rows * kWidth * TraitsOf(dtype()).bytes;
  EngineProgress progress_;
};

TEST_P(SubjectTest, NeitherTheCacheNorEarlierDamageChangesABit) {
  const std::vector<std::string> subsets = {"2",        "3", "1/mlp",     "all/embedding",
                                            "3/head:1", "2", "glob:norm*"};
  std::map<std::string, std::vector<double>> expected;
  for (const std::string& layers : subsets) {
    LanguageSubject fresh = Make(0);
    expected[layers] = Score(fresh, layers, tree_);
  }
  for (const int entries : {0, 1, 2, 9}) {
    LanguageSubject resident = Make(entries * entry_bytes_);
    for (const std::string& layers : subsets) {
      EXPECT_EQ(Score(resident, layers, tree_), expected[layers]) << layers << " " << entries;
      EXPECT_LE(progress_.cache_bytes, entries * entry_bytes_);
      EXPECT_GE(progress_.cache_bytes, std::min(entries, 1) * entry_bytes_);
    }
  }
}

TEST_P(SubjectTest, LayoutAndDeviceChangeScoresOnlyByRounding) {
  // Of a sum of about -55.
  const double tolerance = fp32() ? 1e-4 : 0.5;
  for (const ModelFolder& model : {RandomModel(kTinyLlama), RandomModel(kTinyGpt2)}) {
    LanguageSubject plain(model, v1::DTYPE_FP32, {"cpu"}, progress_);
    const std::vector<double> expected = Score(plain, "all", Tree({.share_prefixes = false}));
    LanguageSubject subject(model, dtype(), {devices()}, progress_);
    for (const int rows : {1, 7, 1024}) {
      EXPECT_THAT(Score(subject, "all", Tree({.batch_rows = rows})),
                  Pointwise(DoubleNear(tolerance), expected));
    }
  }
}

TEST_P(SubjectTest, SpreadingTheBlocksChangesNoBit) {
  const EngineOptions one = {DevicesOf(devices()).back().str()};
  LanguageSubject whole(model_, dtype(), one, progress_);
  LanguageSubject spread = Make(0);
  EXPECT_EQ(Score(spread, "all", tree_), Score(whole, "all", tree_));
}

TEST_P(SubjectTest, RunningOutOfMemoryDoesNotSpoilTheNextRun) {
  LanguageSubject before = Make(0);
  const std::vector<double> expected = Score(before, "all", tree_);
  const EngineOptions options = {devices()};
  const int64_t too_much = DeviceMemoryBytes(options).value() << 14;
  EXPECT_ANY_THROW(at::empty({too_much}, at::device(DevicesOf(devices()).back()).dtype(at::kByte)));
  EXPECT_THAT(RecoverDevices(options), IsOk());
  LanguageSubject after = Make(0);
  EXPECT_EQ(Score(after, "all", tree_), expected);
}

TEST_P(SubjectTest, AnAbandonedRunCachesNothing) {
  LanguageSubject subject = Make(1 << 30);
  const std::vector<double> expected = Score(subject, "2", tree_);
  subject.ForgetActivations();
  progress_.abandon = true;
  EXPECT_TRUE(absl::IsCancelled(subject.Score(tree_, Greedy::kSkip).status()));
  progress_.abandon = false;
  EXPECT_EQ(Score(subject, "2", tree_), expected);
}

ERODE_TEST_ON_EACH_DEVICE(SubjectTest);

TEST(SimulatedDevicesTest, RefuseTensorsFromElsewhere) {
  const std::vector<c10::Device> devices = DevicesOf(kSimulatedDevices);
  const at::Tensor host = at::empty({2, 2}).zero_();
  const at::Tensor first = host.to(devices[0]);
  EXPECT_TRUE(first.mm(first).cpu().equal(host));
  EXPECT_ANY_THROW(first.mm(host));
  EXPECT_ANY_THROW(first.add(host.to(devices[1])));
  EXPECT_ANY_THROW(first.index_select(0, host[0].to(at::kLong)));
}

TEST(SimulatedDevicesTest, HoldOneCopyOfTheWeightsAndNoMoreThanTheEstimate) {
  const ModelFolder model = RandomModel(R"({"model_type": "llama", "vocab_size": 700,
      "hidden_size": 256, "intermediate_size": 1024, "num_hidden_layers": 12,
      "num_attention_heads": 4, "max_position_embeddings": 64})");
  const Footprint footprint(model.config(), model.anatomy(), sizeof(float), /*on_cpu=*/false);
  const int64_t weights = footprint.weight_bytes();
  EngineProgress progress;
  LanguageSubject subject(model, v1::DTYPE_FP32, {std::string(kSimulatedDevices)}, progress);
  TakeSimulatedPeakBytes();
  subject.Apply(Damage::Resolve(PointOf("uniform_noise", "all"), model, "model").value());
  EXPECT_LT(TakeSimulatedPeakBytes(), weights + (16 << 20));
  EXPECT_EQ(SimulatedBytes(0) + SimulatedBytes(1) + SimulatedBytes(2), weights);
  for (int device = 0; device < kSimulatedDeviceCount; ++device) {
    EXPECT_NEAR(SimulatedBytes(device), weights / 3.0, weights / 12.0);
  }

  const TokenTree texts = Tree({.share_prefixes = false});
  ASSERT_THAT(subject.Score(texts, Greedy::kCompute).status(), IsOk());
  const auto within_estimate = [&](const TokenTree& tree, int new_tokens) {
    const int64_t estimate = footprint.WorkingBytes(tree, new_tokens);
    return testing::AllOf(testing::Le(estimate), testing::Gt(estimate / 3));
  };
  EXPECT_THAT(TakeSimulatedPeakBytes() - weights, within_estimate(texts, 0));

  const TokenTree prompts = Tree({}, /*scored_from=*/20);
  const Decoding decoding{8, 0.5, 1, 0, [](std::span<const int32_t>) { return false; }};
  ASSERT_THAT(subject.Generate(prompts, decoding).status(), IsOk());
  EXPECT_THAT(TakeSimulatedPeakBytes() - weights, within_estimate(prompts, 8));
}

}  // namespace
}  // namespace erode
