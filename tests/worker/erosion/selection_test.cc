#include "worker/erosion/selection.h"

#include <string>
#include <vector>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <gtest/gtest.h>

#include "tests/matchers.h"

namespace erode {
namespace {

using testing::ElementsAre;

// Five blocks of two heads. The attention, MLP and norm of block 3 are named a3, m3 and n3.
Anatomy Model() {
  Anatomy anatomy{.blocks = 5, .heads = 2, .head_size = 1};
  anatomy.tensors.push_back({"e", {}, -1, Part::kEmbedding});
  for (int block = 0; block < 5; ++block) {
    anatomy.tensors.push_back({absl::StrCat("n", block), {}, block, Part::kNorm});
    anatomy.tensors.push_back(
        {absl::StrCat("a", block), {}, block, Part::kAttention, false, TensorInfo::Heads{}});
    anatomy.tensors.push_back({absl::StrCat("m", block), {}, block, Part::kMlp});
  }
  anatomy.tensors.push_back({"final", {}, 5, Part::kNorm});
  return anatomy;
}

v1::LayerSubset Union(const std::vector<std::string>& selectors) {
  v1::LayerSubset subset;
  subset.mutable_selectors()->Assign(selectors.begin(), selectors.end());
  return subset;
}

std::string Chosen(const std::vector<std::string>& selectors) {
  return absl::StrJoin(Describe(Select(Union(selectors), Model(), "m").value(), Model()), " ");
}

std::vector<std::string> Expanded(const std::vector<std::string>& selectors) {
  std::vector<std::string> labels;
  for (const auto& subset : ExpandEach(Union(selectors), Model())) {
    labels.push_back(SubsetLabel(subset));
  }
  return labels;
}

TEST(Selection, BlocksMeanTheirAttentionAndMlp) {
  EXPECT_EQ(Chosen({"all"}), "a0 m0 a1 m1 a2 m2 a3 m3 a4 m4");
  EXPECT_EQ(Chosen({"first_half"}), "a0 m0 a1 m1");
  EXPECT_EQ(Chosen({"second_half"}), "a2 m2 a3 m3 a4 m4");
  EXPECT_EQ(Chosen({"3"}), "a3 m3");
}

TEST(Selection, PartsNarrowBlocks) {
  EXPECT_EQ(Chosen({"even/mlp"}), "m0 m2 m4");
  EXPECT_EQ(Chosen({"odd/attention"}), "a1 a3");
  EXPECT_EQ(Chosen({"3-4/norm"}), "n3 n4");
  EXPECT_EQ(Chosen({"all/norm"}), "n0 n1 n2 n3 n4 final");
  EXPECT_EQ(Chosen({"all/embedding"}), "e");
  EXPECT_EQ(Chosen({"glob:[an][01]"}), "n0 a0 n1 a1");
}

TEST(Selection, AUnionTakesEachWeightOnce) {
  EXPECT_EQ(Chosen({"0-1/mlp", "1"}), "m0 a1 m1");
  EXPECT_EQ(Chosen({"0/head:1", "0-1/head:0"}), "a0 (head 0, 1) a1 (head 0)");
  EXPECT_EQ(Chosen({"0/head:1", "0/attention"}), "a0");
  EXPECT_EQ(Chosen({"0/attention", "0/head:1"}), "a0");
}

TEST(Selection, EachMakesOneSubsetForEveryBlockOrHead) {
  EXPECT_THAT(Expanded({"each"}), ElementsAre("0", "1", "2", "3", "4"));
  EXPECT_THAT(Expanded({"1/head:each", "4"}), ElementsAre("1/head:0,4", "1/head:1,4"));
  EXPECT_EQ(Expanded({"each/head:each"}).size(), 10);
  EXPECT_THAT(Expanded({"glob:each"}), ElementsAre("glob:each"));
}

TEST(Selection, EachBlockOfACnnIsOfOneKind) {
  const Anatomy cnn{
      .blocks = 3,
      .tensors = {
          {"c0", {}, 0, Part::kConv}, {"c1", {}, 1, Part::kConv}, {"d", {}, 2, Part::kDense}}};
  const auto expanded = [&](const std::string& selector) {
    std::vector<std::string> labels;
    for (const auto& subset : ExpandEach(Union({selector}), cnn))
      labels.push_back(SubsetLabel(subset));
    return labels;
  };
  EXPECT_THAT(expanded("each"), ElementsAre("0", "1", "2"));
  EXPECT_THAT(expanded("each/conv"), ElementsAre("0/conv", "1/conv"));
  EXPECT_THAT(expanded("each/dense"), ElementsAre("2/dense"));
  EXPECT_THAT(Select(Union({"0/dense"}), cnn, "m"), IsRefused("selects nothing"));
}

TEST(Selection, SaysWhatIsWrong) {
  for (const auto& [selector, error] : std::vector<std::pair<std::string, std::string>>{
           {"0-5", "is out of range: m has blocks 0-4"},
           {"99999999999", "names no blocks"},
           {"-1", "names no blocks"},
           {"", "names no blocks"},
           {"3-1", "runs backwards"},
           {"0,2", "a union is an inner list"},
           {"mlp", R"(did you mean "all/mlp"?)"},
           {"first_halve", R"(did you mean "first_half"?)"},
           {"all/atention", R"(did you mean "attention"?)"},
           {"all/head:2", "m has heads 0-1"},
           {"all/conv", "is for convolutional networks"},
           {"0/embedding", "write all/embedding"},
           {"glob:z*", "selects nothing in m"},
       }) {
    EXPECT_THAT(Select(Union({"all", selector}), Model(), "m"), IsRefused(error)) << selector;
  }
}

}  // namespace
}  // namespace erode
