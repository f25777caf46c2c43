#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include <absl/status/status.h>

#include "client/transcripts.h"

namespace erode {

// By the name of a filter, the values of which a transcript must have one.
using FilterValues = std::map<std::string, std::vector<std::string>>;

// Chooses transcripts by `run`, an axis, `dose` (any axis that is one), `evaluation`, `item` and
// `symptom`.
class TranscriptFilter {
 public:
  // A dose is a number, which need have only the four digits that are shown, or a range A..B. The
  // intact model has dose 0.
  static absl::StatusOr<TranscriptFilter> Parse(FilterValues values);

  bool Admits(const v1::Run& run) const;
  bool Admits(const Transcript& transcript);

  // Refuses an evaluation, item or symptom that none of the transcripts seen so far could have had.
  absl::Status CheckNames() const;

 private:
  struct Range {
    double least;
    double most;
  };

  bool Allows(const std::string& filter, const std::vector<std::string_view>& has) const;

  FilterValues values_;
  std::map<std::string, std::vector<Range>> doses_;
  std::map<std::string, std::set<std::string, std::less<>>> known_;
};

}  // namespace erode
