#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/interview.pb.h"
#include "worker/chat/chat.h"
#include "worker/pipelines/pipeline.h"

namespace erode {

// Prepares an evaluation in which the model writes responses to prompts.
class InterviewPlan {
 public:
  // `spec` is a v1::Generation or a v1::Battery. `context` must outlive the plan.
  template <typename Spec>
  static absl::StatusOr<InterviewPlan> Start(const Spec& spec, uint32_t default_new_tokens,
                                             const PrepareContext& context) {
    v1::Interview interview;
    interview.set_max_new_tokens(spec.has_max_new_tokens() ? spec.max_new_tokens()
                                                           : default_new_tokens);
    *interview.mutable_stop() = spec.stop();
    if (spec.has_sampling()) SetSampling(spec.sampling(), interview);
    return Start(std::move(interview), spec.chat(), context);
  }

  bool is_chat() const { return chat_.is_chat(); }

  void AddStop(std::string_view text) { interview_.add_stop(text); }

  // Adds a prompt that asks the items with these ids. It is refused if it leaves no room in the
  // model's context for its response.
  absl::Status Ask(const std::string& text, const std::vector<std::string>& items);

  // Refuses an evaluation whose transcripts might be too large to record.
  absl::StatusOr<v1::PreparedEvaluation> Finish(v1::Examination details = {}) &&;

 private:
  InterviewPlan(v1::Interview interview, ChatFormat chat, const PrepareContext& context)
      : interview_(std::move(interview)), chat_(std::move(chat)), context_(&context) {}

  static absl::StatusOr<InterviewPlan> Start(v1::Interview interview, const v1::Chat& chat,
                                             const PrepareContext& context);
  static void SetSampling(const v1::Sampling& sampling, v1::Interview& interview);

  absl::Status LearnTokens();

  v1::Interview interview_;
  ChatFormat chat_;
  const PrepareContext* context_;
  v1::PreparedEvaluation prepared_;
};

}  // namespace erode
