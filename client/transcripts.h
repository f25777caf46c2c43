// The rows of the result tables named `transcripts`, joined with the prompts that they answer.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include "client/session.h"
#include "erode/v1/interview.pb.h"

namespace erode {

inline constexpr std::string_view kTranscriptsTable = "transcripts";

// One response of one run. It is valid during the call that is given it.
struct Transcript {
  // Any bytes; empty if there is no such column.
  std::string_view Text(std::string_view column) const;
  std::optional<double> Number(std::string_view column) const;
  std::vector<std::string_view> Symptoms() const;

  // One line of ASCII, with a newline. Bytes of the response that are not UTF-8 become U+FFFD, and
  // then `response_base64` holds them all.
  std::string ToJson() const;

  const v1::Run& run;
  const v1::Result& result;
  const v1::Table& table;
  int row;
  const v1::Interview::Prompt& prompt;
};

// Results leave out their prompts, which are the same in every run of a model. This fetches them
// from the model's study, and keeps those of one model at a time.
class TranscriptReader {
 public:
  explicit TranscriptReader(Session& session) : session_(session) {}

  // `run` must have its tables.
  absl::Status ForEach(const v1::Run& run,
                       absl::FunctionRef<absl::Status(const Transcript&)> visit);

 private:
  absl::Status FetchPrompts(const v1::Run& run);

  Session& session_;
  std::optional<std::string> model_;
  // By the position of the result.
  std::vector<google::protobuf::RepeatedPtrField<v1::Interview::Prompt>> prompts_;
};

}  // namespace erode
