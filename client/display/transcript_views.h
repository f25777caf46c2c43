// Transcripts for people. All that these return is safe on a terminal.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "client/transcripts.h"
#include "common/text_table.h"

namespace erode {

// A heading, the prompt's lines after "> ", and the response's after "< ".
std::string DescribeTranscript(const Transcript& transcript);

// Each prompt once, over a table of the runs' responses to it.
class SideBySide {
 public:
  void Add(const Transcript& transcript);

  // Whether it holds as much as should wait in memory.
  bool IsFull() const { return bytes_ > (4 << 20); }

  // Renders what was added, and forgets it.
  std::string Take();

 private:
  // By their headings.
  std::map<std::string, std::vector<TextRow>> tables_;
  size_t bytes_ = 0;
};

}  // namespace erode
