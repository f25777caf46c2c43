#pragma once

#include <cstdint>
#include <vector>

namespace erode {

struct NumberSeries {
  // Enough of them that no other rule of the kinds used fits too.
  std::vector<int> terms;
  // Four consecutive numbers, among which the next term has a random place.
  std::vector<int> choices;
  int answer_index = 0;
};

// Distinct series of whole numbers under six kinds of rule. They depend on the seed alone: a
// larger count only adds to them.
std::vector<NumberSeries> MakeNumberSeries(int count, uint32_t seed);

}  // namespace erode
