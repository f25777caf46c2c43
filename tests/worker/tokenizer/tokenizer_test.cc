#include "worker/tokenizer/tokenizer.h"

#include <string>
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "tests/matchers.h"

namespace erode {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Json = nlohmann::json;

constexpr std::string_view kFile = R"({
  "version": "1.0",
  "added_tokens": [{"id": 4, "content": "<s>", "special": true, "normalized": false,
                    "lstrip": false, "rstrip": false, "single_word": false}],
  "normalizer": {"type": "Sequence", "normalizers": [
      {"type": "NFC"}, {"type": "Replace", "pattern": {"String": "c"}, "content": "b"}]},
  "pre_tokenizer": {"type": "Split", "pattern": {"Regex": "\\s"}, "behavior": "Isolated",
                    "invert": false},
  "post_processor": {"type": "TemplateProcessing",
                     "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}],
                     "special_tokens": {"<s>": {"ids": [4]}}},
  "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, " ": 2, "ab": 3}, "merges": [["a", "b"]]}})";

// kFile with `value` at the JSON pointer `path`.
absl::StatusOr<Tokenizer> ParseWith(const std::string& path, const Json& value) {
  Json file = Json::parse(kFile);
  file[Json::json_pointer(path)] = value;
  return Tokenizer::Parse(file.dump());
}

struct Refusal {
  const char* path;
  const char* value;
  const char* reason;
};

void ExpectRefusals(const std::vector<Refusal>& refusals) {
  for (const auto& [path, value, reason] : refusals) {
    EXPECT_THAT(ParseWith(path, Json::parse(value)), IsRefused(reason)) << path << " = " << value;
  }
}

TEST(Tokenizer, EncodesWithoutThePrefix) {
  const auto tokenizer = Tokenizer::Parse(kFile);
  ASSERT_THAT(tokenizer, IsOk());
  EXPECT_THAT(tokenizer->Encode("ac b<s>a"), IsOkAndHolds(ElementsAre(3, 2, 1, 4, 0)));
  EXPECT_THAT(tokenizer->Encode({}), IsOkAndHolds(IsEmpty()));
  EXPECT_THAT(tokenizer->prefix(), ElementsAre(4));
  EXPECT_EQ(tokenizer->size(), 5);
}

TEST(Tokenizer, IgnoresTruncation) {
  const auto tokenizer = ParseWith("/truncation", {{"max_length", 1}});
  ASSERT_THAT(tokenizer, IsOk());
  EXPECT_THAT(tokenizer->Encode("a b"), IsOkAndHolds(ElementsAre(0, 2, 1)));
}

TEST(Tokenizer, RefusesInvalidUtf8) {
  const auto tokenizer = Tokenizer::Parse(kFile);
  ASSERT_THAT(tokenizer, IsOk());
  for (const char* text :
       {"a\x80", "a\xC0\xAF", "a\xE2\x82", "a\xED\xA0\x80", "a\xF4\x90\x80\x80"}) {
    EXPECT_THAT(tokenizer->Encode(text), IsRefused("not valid UTF-8 at byte 1"));
  }
}

TEST(Tokenizer, NamesWhatItDoesNotSupport) {
  ExpectRefusals({
      {"/version", R"("2.0")", "version \"2.0\""},
      {"/model", R"({"type": "Unigram", "vocab": [["a", -1.5]]})", "model: type \"Unigram\""},
      {"/model", R"({"vocab": {"a": 0}})", "only BPE"},
      {"/model/dropout", "0.1", "model: dropout 0.1 is not supported"},
      {"/model/continuing_subword_prefix", R"("##")", "continuing_subword_prefix \"##\""},
      {"/model/end_of_word_suffix", R"("</w>")", "end_of_word_suffix \"</w>\""},
      {"/normalizer/normalizers/0/type", R"("Lowercase")", "normalizer: type \"Lowercase\""},
      {"/pre_tokenizer/type", R"("Whitespace")", "pre_tokenizer: type \"Whitespace\""},
      {"/pre_tokenizer/behavior", R"("Doubled")", "behavior \"Doubled\""},
      {"/pre_tokenizer", R"({"type": "Metaspace", "replacement": "_", "prepend_scheme": "first"})",
       "\"first\" is not supported after"},
      {"/post_processor/type", R"("BertProcessing")", "post_processor: type \"BertProcessing\""},
  });
}

TEST(Tokenizer, RefusesPatternsThatPcre2WouldReadDifferently) {
  for (const char* pattern : {R"(\w)", R"(a\b)", R"(\h)", R"(\xE9)", R"(\351)", R"(\pL)", "[a[b]]",
                              "[a-z&&b]", "[[:alpha:]]", "a{1,2}+", "a{2}?b", "a{1, 2}", "(?m:.)",
                              "(?i)a", "(?i:ss)", "(?i:é)", "(*ANY)a", "a*"}) {
    EXPECT_THAT(ParseWith("/pre_tokenizer/pattern/Regex", pattern), IsRefused("is not supported"))
        << pattern;
  }
}

TEST(Tokenizer, SaysWhatIsMalformed) {
  ExpectRefusals({
      {"/model/vocab/a", "-1", "\"a\" needs an id"},
      {"/model/vocab/a", "0.5", "\"a\" needs an id"},
      {"/model/vocab/a", "4294967296", "\"a\" needs an id"},
      {"/model/vocab/a", "1", "two tokens have id 1"},
      {"/model/merges/0", R"("a b a")", "must be two tokens"},
      {"/model/merges/0", R"(["a"])", "must be two tokens"},
      {"/model/merges/0", R"(["b", "a"])", "\"ba\" must all be in the vocab"},
      {"/model/fuse_unk", "1", "fuse_unk must be true or false"},
      {"/added_tokens/0/lstrip", "null", "added_tokens: <s>: lstrip"},
      {"/added_tokens/1", R"({"content": "<s>"})", "listed twice"},
      {"/pre_tokenizer/pattern/Regex", R"("(a")", "missing closing parenthesis"},
      {"/pre_tokenizer/pattern", R"({"String": ""})", "empty string"},
      {"/pre_tokenizer", R"({"type": "Metaspace", "replacement": "__"})", "one character"},
      {"/post_processor/special_tokens/<s>/ids/0", "5", "has id 5, but ids are 0-4"},
      {"/post_processor/special_tokens", "{}", "no ids for \"<s>\""},
      {"/post_processor/single", "[]", "holds the sequence once"},
  });
}

TEST(Tokenizer, RefusesEveryTruncatedFile) {
  for (size_t size = 0; size < kFile.size(); ++size) {
    EXPECT_THAT(Tokenizer::Parse(kFile.substr(0, size)), IsRefused("parse error"));
  }
}

TEST(Tokenizer, SurvivesAnyTypeInAnyPlace) {
  const Json leaves = Json::parse(kFile).flatten();
  const Json values = Json::parse(R"([null, true, -1, 7, 0.5, "", "x", [], [[]], {}, {"a": {}}])");
  for (const auto& leaf : leaves.items()) {
    for (Json::json_pointer path(leaf.key()); !path.empty(); path.pop_back()) {
      for (const Json& value : values) {
        const auto tokenizer = ParseWith(path.to_string(), value);
        EXPECT_THAT(tokenizer, testing::AnyOf(IsOk(), IsRefused("")));
        if (tokenizer.ok()) EXPECT_THAT(tokenizer->Encode("ac é<s>"), IsOk());
      }
    }
  }
}

TEST(Tokenizer, RefusesFilesThatWouldExhaustTheStack) {
  EXPECT_THAT(Tokenizer::Parse(std::string(1'000'000, '[')), IsRefused("nests deeper"));
  const Json digits = {{"type", "Digits"}, {"individual_digits", true}};
  EXPECT_THAT(
      ParseWith("/pre_tokenizer", {{"type", "Sequence"}, {"pretokenizers", Json(65, digits)}}),
      IsRefused("more than 64 steps"));
}

TEST(Tokenizer, StopsAPatternThatBacktracksWithoutBound) {
  const auto tokenizer = ParseWith("/pre_tokenizer/pattern/Regex", "(a|aa)+$");
  ASSERT_THAT(tokenizer, IsOk());
  EXPECT_THAT(tokenizer->Encode(std::string(100, 'a') + "b"), IsRefused("match limit"));
}

TEST(Tokenizer, FailsOnAMissingUnkTokenOnlyWhenItIsNeeded) {
  const auto tokenizer = ParseWith("/model/unk_token", "<unk>");
  ASSERT_THAT(tokenizer, IsOk());
  EXPECT_THAT(tokenizer->Encode("ab"), IsOk());
  EXPECT_THAT(tokenizer->Encode("z"), IsRefused("unk_token"));
}

TEST(Tokenizer, EncodesOnManyThreadsAtOnce) {
  const auto tokenizer = Tokenizer::Parse(kFile);
  ASSERT_THAT(tokenizer, IsOk());
  std::vector<std::jthread> threads;
  for (const char* phrase : {"ab ", "a<s>c  ", "bacab b"}) {
    std::string text;
    for (int i = 0; i < 50'000; ++i) text += phrase;
    threads.emplace_back([&tokenizer, text, alone = tokenizer->Encode(text)] {
      EXPECT_TRUE(tokenizer->Encode(text) == alone);
    });
  }
}

}  // namespace
}  // namespace erode
