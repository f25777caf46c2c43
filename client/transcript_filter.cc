#include "client/transcript_filter.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "client/axes.h"
#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

constexpr std::string_view kNoSymptom = "none";
constexpr size_t kMostNamesListed = 12;

double ToNumber(const std::string& text) { return std::strtod(text.c_str(), nullptr); }

}  // namespace

absl::StatusOr<TranscriptFilter> TranscriptFilter::Parse(FilterValues values) {
  std::erase_if(values, [](const auto& filter) { return filter.second.empty(); });
  TranscriptFilter filter;
  std::vector<std::string> doses = DoseNames();
  doses.emplace_back("dose");
  for (const std::string& name : doses) {
    const auto given = values.extract(name);
    if (given.empty()) continue;
    for (const std::string& text : given.mapped()) {
      const std::vector<std::string> ends = absl::StrSplit(text, absl::MaxSplits("..", 1));
      Range range{};
      if (!absl::SimpleAtod(ends.front(), &range.least) ||
          !absl::SimpleAtod(ends.back(), &range.most) ||
          !std::islessequal(range.least, range.most)) {
        return BadInput("--", name, ": ", Quoted(text),
                        " is neither a number nor a range such as 0.01..0.1");
      }
      filter.doses_[name].push_back(range);
    }
  }
  filter.values_ = std::move(values);
  return filter;
}

bool TranscriptFilter::Allows(const std::string& filter,
                              const std::vector<std::string_view>& has) const {
  const auto wanted = values_.find(filter);
  return wanted == values_.end() || std::ranges::find_first_of(has, wanted->second) != has.end();
}

bool TranscriptFilter::Admits(const v1::Run& run) const {
  for (const auto& [name, ranges] : doses_) {
    std::vector<double> doses;
    if (AxisOf(run, "method") == "none") doses.push_back(0);
    for (const std::string& axis : name == "dose" ? DoseNames() : std::vector{name}) {
      if (!run.axes().contains(axis)) continue;
      const double dose = ToNumber(AxisOf(run, axis));
      doses.insert(doses.end(), {dose, ToNumber(Rounded(dose, 4))});
    }
    const auto within = [](double dose, Range range) {
      return dose >= range.least && dose <= range.most;
    };
    if (std::find_first_of(doses.begin(), doses.end(), ranges.begin(), ranges.end(), within) ==
        doses.end())
      return false;
  }
  return Allows("run", {absl::StrCat(run.id())}) &&
         std::ranges::all_of(AxisNames(), [&](const std::string& axis) {
           return Allows(axis, {AxisOf(run, axis)});
         });
}

bool TranscriptFilter::Admits(const Transcript& transcript) {
  std::vector<std::string_view> items(transcript.prompt.items().begin(),
                                      transcript.prompt.items().end());
  items.push_back(transcript.Text("item"));
  if (values_.contains("item")) {
    for (const std::string_view item : items) known_["item"].emplace(item);
  }
  if (known_["evaluation"].insert(transcript.result.evaluation()).second) {
    // Each symptom has a metric, and no other metric of such a result is better when lower.
    known_["symptom"].emplace(kNoSymptom);
    for (const v1::Metric& metric : transcript.result.metrics()) {
      if (metric.direction() == v1::Metric::DIRECTION_LOWER_IS_BETTER)
        known_["symptom"].insert(metric.name());
    }
  }
  std::vector<std::string_view> symptoms = transcript.Symptoms();
  if (symptoms.empty()) symptoms.push_back(kNoSymptom);
  return Allows("evaluation", {transcript.result.evaluation()}) && Allows("item", items) &&
         Allows("symptom", symptoms);
}

absl::Status TranscriptFilter::CheckNames() const {
  for (const auto& [filter, known] : known_) {
    if (!values_.contains(filter)) continue;
    for (const std::string& name : values_.at(filter)) {
      if (known.contains(name)) continue;
      return BadInput("--", filter, ": the sweep has no ", filter, " ", Quoted(name),
                      known.size() > kMostNamesListed
                          ? "; one that it has is " + Quoted(*known.begin())
                          : Suggest(name, std::vector<std::string>(known.begin(), known.end())));
    }
  }
  return absl::OkStatus();
}

}  // namespace erode
