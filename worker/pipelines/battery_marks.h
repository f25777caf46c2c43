#pragma once

#include <algorithm>
#include <cmath>

#include <absl/types/span.h>

namespace erode {

struct Mark {
  // The answer's share of the highest score: 1, 0, or 1/n in a tie of n.
  double credit = 0;
  // The first choice with the highest score, or -1.
  int chosen = -1;
};

// A choice whose score is not finite cannot be chosen.
inline Mark MarkChoices(absl::Span<const double> scores, int answer_index) {
  Mark mark;
  for (int index = 0; index < std::ssize(scores); ++index) {
    if (!std::isfinite(scores[index])) continue;
    if (mark.chosen < 0 || scores[index] > scores[mark.chosen]) mark.chosen = index;
  }
  if (mark.chosen >= 0 && scores[answer_index] == scores[mark.chosen]) {
    mark.credit = 1 / static_cast<double>(std::ranges::count(scores, scores[mark.chosen]));
  }
  return mark;
}

}  // namespace erode
