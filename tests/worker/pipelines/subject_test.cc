// The engine on each device that this machine has, with a small random model.
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "tests/matchers.h"
#include "tests/worker/random_llama.h"
#include "worker/pipelines/language_subject.h"

namespace erode {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

// Forty sequences of twenty tokens, which branch after 5 and after 15.
TokenTree Tree(const TreeOptions& options) {
  std::vector<v1::TokenSequence> sequences(40);
  std::vector<const v1::TokenSequence*> pointers;
  for (int number = 0; v1::TokenSequence& sequence : sequences) {
    for (int at = 0; at < 20; ++at) {
      sequence.add_tokens(((at * 37) + (at >= 5) * (number / 4) + (at >= 15) * number) %
                          kVocabulary);
    }
    sequence.set_scored_from(12);
    pointers.push_back(&sequence);
    ++number;
  }
  return BuildTokenTree(pointers, options);
}

class SubjectTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { ASSERT_THAT(SetUpEngine({GetParam()}, 0), IsOk()); }

  LanguageSubject Make(int64_t cache_bytes, const std::string& device = GetParam()) {
    return {model_, v1::DTYPE_FP32, {device, cache_bytes}, progress_};
  }

  std::vector<double> Score(LanguageSubject& subject, const std::string& layers,
                            const TokenTree& tree) {
    v1::Damage point;
    point.mutable_method()->add_erosions()->mutable_synapse_pruning();
    point.mutable_method()->add_erosions()->mutable_gaussian_noise();
    point.mutable_doses()->insert({{"fraction", 0.1}, {"sigma", 0.1}});
    point.mutable_layers()->add_selectors(layers);
    subject.Apply(Damage::Resolve(point, model_, "model").value());
    const std::vector<SequenceScore> scores = subject.Score(tree, Greedy::kCompute).value();
    std::vector<double> sums;
    sums.reserve(scores.size());
    for (const SequenceScore& score : scores) sums.push_back(score.log_likelihood);
    return sums;
  }

  const ModelFolder model_ = RandomLlama();
  const TokenTree tree_ = Tree({.batch_rows = 50});
  const int64_t entry_bytes_ = tree_.rows * kWidth * 4;
  EngineProgress progress_;
};

TEST_P(SubjectTest, NeitherTheCacheNorEarlierDamageChangesABit) {
  for (const int entries : {0, 1, 2, 9}) {
    LanguageSubject resident = Make(entries * entry_bytes_);
    for (const char* layers : {"2", "3", "1/mlp", "all/embedding", "3/head:1", "2", "glob:norm*"}) {
      LanguageSubject fresh = Make(0);
      const std::vector<double> expected = Score(fresh, layers, tree_);
      EXPECT_EQ(Score(resident, layers, tree_), expected) << layers << " " << entries;
      EXPECT_LE(progress_.cache_bytes, entries * entry_bytes_);
      EXPECT_GE(progress_.cache_bytes, std::min(entries, 1) * entry_bytes_);
    }
  }
}

TEST_P(SubjectTest, LayoutAndDeviceChangeScoresOnlyByRounding) {
  LanguageSubject plain = Make(0, "cpu");
  const std::vector<double> expected = Score(plain, "all", Tree({.share_prefixes = false}));
  LanguageSubject subject = Make(0);
  for (const int rows : {1, 7, 1024}) {
    EXPECT_THAT(Score(subject, "all", Tree({.batch_rows = rows})),
                Pointwise(DoubleNear(1e-4), expected));
  }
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

INSTANTIATE_TEST_SUITE_P(EachDevice, SubjectTest, testing::ValuesIn(Devices()));

}  // namespace
}  // namespace erode
