#include "worker/pipelines/interview_plan.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

// A run's results travel in one message of at most 256 MiB, which several evaluations may share.
constexpr int64_t kMaxTranscriptBytes = 64 << 20;
// Beside its bytes, a token takes this many for its id, and a response this many for the rest.
constexpr int64_t kBytesPerId = 4;
constexpr int64_t kBytesPerResponse = 256;

}  // namespace

void InterviewPlan::SetSampling(const v1::Sampling& sampling, v1::Interview& interview) {
  interview.set_temperature(sampling.has_temperature() ? sampling.temperature() : 1);
  if (interview.temperature() == 0) return;
  interview.set_top_p(sampling.has_top_p() ? sampling.top_p() : 1);
  interview.set_seed(sampling.seed());
}

absl::StatusOr<InterviewPlan> InterviewPlan::Start(v1::Interview interview, const v1::Chat& chat,
                                                   const PrepareContext& context) {
  for (int i = 0; i < interview.stop_size(); ++i) {
    if (interview.stop(i).empty()) return BadInput(context.path, ".stop[", i, "]: is empty");
  }
  ERODE_ASSIGN_OR_RETURN(
      ChatFormat format,
      At(context.path + ".chat", ChatFormat::Choose(chat, context.folder, context.tokenizer)));
  InterviewPlan plan(std::move(interview), std::move(format), context);
  ERODE_RETURN_IF_ERROR(At(context.path, plan.LearnTokens()));
  return plan;
}

absl::Status InterviewPlan::LearnTokens() {
  ERODE_ASSIGN_OR_RETURN(const Spellings spellings,
                         At("tokenizer.json", context_->tokenizer.Spell()));
  interview_.mutable_spellings()->Assign(spellings.usual.begin(), spellings.usual.end());
  interview_.mutable_opening_spellings()->Assign(spellings.opening.begin(),
                                                 spellings.opening.end());
  ERODE_ASSIGN_OR_RETURN(const std::vector<int32_t> ends, ReadEndTokens(context_->folder));
  interview_.mutable_end_tokens()->Assign(ends.begin(), ends.end());
  if (!is_chat()) return absl::OkStatus();
  ERODE_ASSIGN_OR_RETURN(const auto turn, context_->tokenizer.Encode(chat_.end_of_turn()));
  if (turn.size() != 1) {
    AddStop(chat_.end_of_turn());
  } else if (std::ranges::find(ends, turn.front()) == ends.end()) {
    interview_.add_end_tokens(turn.front());
  }
  return absl::OkStatus();
}

absl::Status InterviewPlan::Ask(const std::string& text, const std::vector<std::string>& items) {
  ERODE_ASSIGN_OR_RETURN(const std::vector<int32_t> tokens, chat_.Encode(text));
  if (tokens.empty() || absl::StripAsciiWhitespace(text).empty()) return BadInput("is empty");
  ERODE_RETURN_IF_ERROR(context_->CheckTokens(tokens));
  if (std::ssize(tokens) + interview_.max_new_tokens() > context_->config.context) {
    return BadInput("has ", Count(std::ssize(tokens), "token"), ", and with max_new_tokens of ",
                    interview_.max_new_tokens(), " that is more than the model's context of ",
                    context_->config.context);
  }
  v1::PreparedItem& item = *prepared_.add_items();
  item.set_id(absl::StrJoin(items, "+"));
  v1::TokenSequence& sequence = *item.add_sequences();
  sequence.mutable_tokens()->Assign(tokens.begin(), tokens.end());
  sequence.set_scored_from(tokens.size());
  v1::Interview::Prompt& prompt = *interview_.add_prompts();
  prompt.set_text(text);
  prompt.mutable_items()->Assign(items.begin(), items.end());
  return absl::OkStatus();
}

absl::StatusOr<v1::PreparedEvaluation> InterviewPlan::Finish(v1::Examination details) && {
  int64_t longest = 0;
  for (const std::string& bytes : interview_.spellings())
    longest = std::max(longest, std::ssize(bytes));
  const int64_t most = kMaxTranscriptBytes /
                       (interview_.max_new_tokens() * (longest + kBytesPerId) + kBytesPerResponse);
  if (prepared_.items_size() > most) {
    return BadInput(context_->path, ": has ", Count(prepared_.items_size(), "prompt"),
                    ", and with max_new_tokens of ", interview_.max_new_tokens(), " the limit is ",
                    Count(most, "prompt"), ", since a run's transcripts must fit in ",
                    kMaxTranscriptBytes >> 20, " MiB");
  }
  *details.mutable_interview() = std::move(interview_);
  prepared_.set_details(details.SerializeAsString());
  return std::move(prepared_);
}

}  // namespace erode
