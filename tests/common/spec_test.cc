#include <string>
#include <vector>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "common/spec/check.h"
#include "common/spec/grid.h"
#include "common/spec/reader.h"
#include "common/spec/reflection.h"
#include "tests/matchers.h"

namespace erode {
namespace {

using testing::ElementsAre;

constexpr std::string_view kSpec = R"(model: some/model
grid:
  method: gaussian_noise
  sigma: 1e-3
evaluate:
  - battery: {items: builtin:iq}
)";

absl::StatusOr<SpecFile> ReadWith(std::string_view from, std::string_view to) {
  return ReadSpec(absl::StrReplaceAll(kSpec, {{from, to}}), "s.yaml");
}

std::vector<double> Sigmas(std::string_view axis) {
  return AxisValues(ReadWith("1e-3", axis).value().spec.grid().sigma());
}

TEST(Spec, ReadsTheSameHoweverItIsSaved) {
  const std::string expected = CanonicalText(ReadSpec(kSpec, "s.yaml").value().spec);
  for (const std::string& text : {
           absl::StrCat("\xEF\xBB\xBF", absl::StrReplaceAll(kSpec, {{"\n", "\r\n"}})),
           absl::StrCat("# note\n---\n", kSpec, "\n\n---\n"),
           std::string(R"({"model": ["some/model"], "evaluate": [{"battery": {"items":
             "builtin:iq"}}], "grid": {"method": {"name": "gaussian_noise"}, "sigma": [0.001]}})"),
       }) {
    EXPECT_EQ(CanonicalText(ReadSpec(text, "s.yaml").value().spec), expected) << text;
  }
}

TEST(Spec, RangesGiveRoundNumbers) {
  EXPECT_THAT(Sigmas("{from: 0, to: 0.3, points: 4}"), ElementsAre(0, 0.1, 0.2, 0.3));
  EXPECT_THAT(Sigmas("{from: 1, to: 1e-3, points: 4, scale: log}"),
              ElementsAre(1, 0.1, 0.01, 0.001));
}

TEST(Spec, OptionsGoToTheErosionsThatHaveThem) {
  const auto file = ReadWith("gaussian_noise",
                             "{name: synapse_pruning + gaussian_noise, mean: 0.5}\n  fraction: 1");
  EXPECT_EQ(MethodLabel(file.value().spec.grid().method(0)),
            "synapse_pruning+gaussian_noise(mean=0.5)");
}

TEST(Spec, OverridesReplaceAndAdd) {
  const v1::SweepSpec spec =
      ReadSpec(kSpec, "s.yaml", {"grid.seeds.count=2", "evaluate.0.battery.items=a=b.csv"})
          .value()
          .spec;
  EXPECT_THAT(SeedsOf(spec.grid().seeds()), ElementsAre(0, 1));
  EXPECT_EQ(spec.evaluate(0).battery().items().path(), "a=b.csv");
  EXPECT_THAT(ReadSpec(kSpec, "s.yaml", {"grid.sigma"}), IsRefused("expected KEY=VALUE"));
  EXPECT_THAT(ReadSpec(kSpec, "s.yaml", {"evaluate.5.name=x"}), IsRefused("has no entry 5"));
}

TEST(Spec, ErrorsNameTheLineAndTheCause) {
  struct Case {
    const char* from;
    const char* to;
    const char* error;
  };
  for (const auto& [from, to, error] : std::vector<Case>{
           {"model: some/model\n", "", "s.yaml: model: is required"},
           {"1e-3", "1e-3\n  sigma: 1", "s.yaml:4: grid.sigma: repeated on line 5"},
           {"1e-3", "", "s.yaml:4: grid.sigma: has no value"},
           {"1e-3", "[]", "s.yaml:4: grid.sigma: the list is empty"},
           {"1e-3", "0,1", R"(s.yaml:4: grid.sigma: "0,1" is not a number)"},
           {"1e-3", "nan", "nan is not a finite number"},
           {"1e-3", "[0.1, 1e-1]", R"("0.1" appears twice)"},
           {"1e-3", "[0, -0.0]", R"("0" appears twice)"},
           {"1e-3", "{from: 0, to: 1}", "a range needs from, to and points"},
           {"1e-3", "{from: 0, to: 1, points: 3, scale: log}", "a log scale cannot reach 0"},
           {"1e-3", "{from: 0, to: 1, points: 4e9}", "makes 4,000,000,001 runs"},
           {"1e-3", "1\n  seeds: 1.5", R"(s.yaml:5: grid.seeds: "1.5" is not a whole number)"},
           {"1e-3", "1\n  fraction: 0.1", "s.yaml:5: grid.fraction: none of the methods takes"},
           {"1e-3", "[1", "not valid YAML"},
           {"model:", ", model:", "s.yaml:1: has a stray comma"},
           {"grid:", "---\ngrid:", "s.yaml:2: has a stray comma or a second YAML document"},
           {"gaussian_noise", "synapse_pruning", "synapse_pruning needs grid.fraction"},
           {"gaussian_noise", "gausian_noise", R"(did you mean "gaussian_noise"?)"},
           {"gaussian_noise", "{name: gaussian_noise, men: 1}", R"(did you mean "mean"?)"},
           {"grid:", "dtype: fp8\ngrid:", R"(s.yaml:2: dtype: unknown value "fp8")"},
           {"some/model", "caf\xE9", "save the spec as UTF-8"},
           {"some/model", "[a, a]", R"("a" appears twice)"},
           {"- battery", "- name: ../x\n    battery", "must be up to 64 letters"},
           {"builtin:iq", "{path: a, folder: true}", "items.folder: unknown key"},
           {"iq}", "iq}\n    perplexity: {}", "s.yaml:7: evaluate.perplexity: needs a list entry"},
       }) {
    EXPECT_THAT(ReadWith(from, to), IsRefused(error)) << to;
  }
}

TEST(Spec, AFieldOfALaterVersionIsRefused) {
  v1::SweepSpec spec = ReadSpec(kSpec, "s.yaml").value().spec;
  v1::Grid::GetReflection()->MutableUnknownFields(spec.mutable_grid())->AddVarint(99, 1);
  EXPECT_THAT(CheckSpec(spec), IsRefused("grid: this version of erode does not know field"));
  EXPECT_FALSE(ParseWhole<v1::SweepSpec>(spec.SerializeAsString()).ok());
}

TEST(Spec, AnyEditIsReadOrRefused) {
  EXPECT_TRUE(rc::check([] {
    std::string text(kSpec);
    for (int edits = *rc::gen::inRange(1, 6); edits > 0; --edits) {
      const auto at = *rc::gen::resize(100, rc::gen::inRange<size_t>(0, text.size()));
      text.replace(at, *rc::gen::inRange(0, 3), 1,
                   *rc::gen::elementOf(std::string("[]{}:,-&*!?\"'\n\t #0.~|\xFF")));
    }
    const absl::Status status = ReadSpec(text, "s.yaml").status();
    RC_ASSERT(status.ok() ||
              (absl::IsInvalidArgument(status) && status.message().starts_with("s.yaml")));
  }));
}

}  // namespace
}  // namespace erode
