#pragma once

#include <vector>

#include "worker/text/words.h"

namespace erode {

// For each of the `count` questions of a prompt, the passages of the response that may answer it,
// in order. They go by labels such as "Q2", "Answer 2" or "2.", and without any by their places:
// a line each, or the parts of one line. What follows a question of the model's own is dropped.
std::vector<std::vector<WordSpan>> FindPassages(WordSpan response, int count);

// Takes the first words, up to and with the one of which `ends` holds.
WordSpan TakeThrough(WordSpan& words, bool (Word::*ends)() const);

// Drops the opening lines that end in a colon, such as "Here are my answers:", unless they are all.
WordSpan SkipPreamble(WordSpan words);

}  // namespace erode
