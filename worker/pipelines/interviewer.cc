#include "worker/pipelines/interviewer.h"

#include <algorithm>

#include <absl/strings/str_join.h>

#include "common/status.h"
#include "worker/pipelines/pipeline.h"

namespace erode {
namespace {

std::string ListSymptoms(const Response& response) {
  std::vector<std::string_view> names;
  for (const auto& [name, shown] : kSymptoms) {
    if (response.symptoms.*shown) names.push_back(name);
  }
  return absl::StrJoin(names, " ");
}

}  // namespace

Interviewer::Interviewer(const v1::PreparedEvaluation& prepared, const TreeOptions& options)
    : prepared_(prepared),
      details_(DetailsOf<v1::Examination>(prepared)),
      questions_(details_.questions().begin(), details_.questions().end()),
      tree_(prepared, options) {
  const v1::Interview& interview = details_.interview();
  spellings_ = {{interview.spellings().begin(), interview.spellings().end()},
                {interview.opening_spellings().begin(), interview.opening_spellings().end()}};
  for (const std::string& stop : interview.stop())
    longest_stop_ = std::max(longest_stop_, stop.size());
}

bool Interviewer::IsEndToken(int32_t token) const {
  return std::ranges::count(details_.interview().end_tokens(), token) > 0;
}

bool Interviewer::ReachesStop(std::span<const int32_t> tokens) const {
  const size_t added = spellings_.Size(tokens.back());
  if (longest_stop_ == 0 || added == 0) return false;
  // Goes back by the longest stop, and then by a token more, which Decode takes for an opening one.
  size_t begin = tokens.size() - 1;
  for (size_t bytes = 0; begin > 0;) {
    const size_t size = spellings_.Size(tokens[--begin]);
    if (size > 0 && bytes >= longest_stop_) break;
    bytes += size;
  }
  const std::string tail = spellings_.Decode(tokens.subspan(begin));
  return std::ranges::any_of(details_.interview().stop(), [&](const std::string& stop) {
    const size_t reach = std::min(tail.size(), added + stop.size() - 1);
    return tail.find(stop, tail.size() - reach) != std::string::npos;
  });
}

Response Interviewer::Read(Tokens tokens) const {
  const bool ended = !tokens.empty() && IsEndToken(tokens.back());
  Response response{.text = spellings_.Decode(std::span(tokens).first(tokens.size() - ended)),
                    .ended_by = ended ? "end_token" : "length"};
  size_t stop_at = std::string::npos;
  for (const std::string& stop : details_.interview().stop()) {
    stop_at = std::min(stop_at, response.text.find(stop));
  }
  if (stop_at != std::string::npos) {
    response.text.resize(stop_at);
    response.ended_by = "stop";
  }
  response.tokens = std::move(tokens);
  return response;
}

absl::StatusOr<std::vector<Response>> Interviewer::Ask(LanguageSubject& subject) const {
  const v1::Interview& interview = details_.interview();
  const Decoding decoding{.max_new_tokens = static_cast<int>(interview.max_new_tokens()),
                          .temperature = interview.temperature(),
                          .top_p = interview.temperature() == 0 ? 1 : interview.top_p(),
                          .seed = interview.seed(),
                          .is_finished = [this](std::span<const int32_t> tokens) {
                            return IsEndToken(tokens.back()) || ReachesStop(tokens);
                          }};
  ERODE_ASSIGN_OR_RETURN(std::vector<Tokens> written, tree_.Generate(subject, decoding));
  std::vector<Response> responses;
  std::span<const v1::Question> unasked = questions_;
  for (int i = 0; i < std::ssize(written); ++i) {
    const v1::Interview::Prompt& prompt = interview.prompts(i);
    Response& response = responses.emplace_back(Read(std::move(written[i])));
    if (!unasked.empty()) {
      response.answers = ReadAnswers(unasked.first(prompt.items_size()), response.text);
      unasked = unasked.subspan(prompt.items_size());
    }
    response.symptoms = FindSymptoms(prompt.text(), response.text, response.answers);
  }
  return responses;
}

v1::Table& Interviewer::Report(std::span<const Response> responses, v1::Result& result) const {
  v1::Table& table = *result.add_tables();
  table.set_name("transcripts");
  v1::Table::Column& items = AddColumn(table, "item");
  v1::Table::Column& texts = AddColumn(table, "response");
  v1::Table::Column& ids = AddColumn(table, "token_ids");
  v1::Table::Column& endings = AddColumn(table, "ended_by");
  v1::Table::Column& symptoms = AddColumn(table, "symptoms");
  double tokens = 0;
  for (int i = 0; const Response& response : responses) {
    items.add_texts(prepared_.items(i++).id());
    texts.add_texts(response.text);
    ids.add_tokens()->mutable_ids()->Assign(response.tokens.begin(), response.tokens.end());
    endings.add_texts(response.ended_by);
    symptoms.add_texts(ListSymptoms(response));
    tokens += static_cast<double>(response.tokens.size());
  }
  const auto count = static_cast<double>(responses.size());
  for (const auto& [name, shown] : kSymptoms) {
    // A battery counts this one by item.
    if (shown == &Symptoms::unanswered) continue;
    AddMetric(result, "", name,
              std::ranges::count_if(responses, shown, &Response::symptoms) / count,
              v1::Metric::DIRECTION_LOWER_IS_BETTER)
        .set_headline(details_.questions().empty());
  }
  AddMetric(result, "", "response_tokens", tokens / count);
  return table;
}

}  // namespace erode
