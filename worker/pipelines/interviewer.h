#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/interview.pb.h"
#include "erode/v1/results.pb.h"
#include "worker/pipelines/item_tree.h"
#include "worker/text/symptoms.h"
#include "worker/tokenizer/spellings.h"

namespace erode {

struct Response {
  // All that the model wrote, with the token that ended it.
  Tokens tokens;
  // Without special tokens, the end token, or anything from a stop string on. Any bytes.
  std::string text;
  // "end_token", "stop" or "length".
  std::string_view ended_by;
  Symptoms symptoms;
  // For a battery: to each question of the prompt.
  std::vector<Answer> answers;
};

// Puts the prompts of an InterviewPlan to one subject after another.
class Interviewer {
 public:
  // `prepared` must outlive it.
  Interviewer(const v1::PreparedEvaluation& prepared, const TreeOptions& options);

  // Gives the response to each prompt.
  absl::StatusOr<std::vector<Response>> Ask(LanguageSubject& subject) const;

  // Adds the table `transcripts`, which is returned, and the metrics of symptoms and length.
  v1::Table& Report(std::span<const Response> responses, v1::Result& result) const;

  const v1::Examination& details() const { return details_; }

 private:
  bool IsEndToken(int32_t token) const;
  // Whether the last token completes a stop string. Its cost does not grow with the response.
  bool ReachesStop(std::span<const int32_t> tokens) const;
  Response Read(Tokens tokens) const;

  const v1::PreparedEvaluation& prepared_;
  v1::Examination details_;
  std::vector<v1::Question> questions_;
  Spellings spellings_;
  size_t longest_stop_ = 0;
  ItemTree tree_;
};

}  // namespace erode
