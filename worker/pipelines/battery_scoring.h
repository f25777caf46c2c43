// The two ways to score a battery. Errors name the field or the item.
#pragma once

#include <memory>
#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/str_replace.h>

#include "worker/pipelines/battery_items.h"
#include "worker/pipelines/pipeline.h"

namespace erode {

inline constexpr std::string_view kPromptMark = "{prompt}";

// `prompt` inside the battery's template, if it has one.
inline std::string ApplyTemplate(const v1::Battery& spec, const std::string& prompt) {
  if (spec.template_().empty()) return prompt;
  return absl::StrReplaceAll(spec.template_(), {{kPromptMark, prompt}});
}

// The model's answer is the choice that it finds likeliest.
absl::StatusOr<v1::PreparedEvaluation> PrepareLikelihood(const v1::Battery& spec,
                                                         const BatteryContent& battery,
                                                         const PrepareContext& context);
std::unique_ptr<Evaluator> LoadLikelihood(const v1::PreparedEvaluation& prepared,
                                          const TreeOptions& options);

// The model's answer is read from what it writes.
absl::StatusOr<v1::PreparedEvaluation> PrepareWritten(const v1::Battery& spec,
                                                      const BatteryContent& battery,
                                                      const PrepareContext& context);
std::unique_ptr<Evaluator> LoadWritten(const v1::PreparedEvaluation& prepared,
                                       const TreeOptions& options);

}  // namespace erode
