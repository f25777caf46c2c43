#pragma once

#include <vector>

#include "erode/v1/interview.pb.h"
#include "worker/text/words.h"

namespace erode {

// The distinct choices that the first statement about any of them names, by their text or, for
// the type `choice`, by their letter. A list of all the choices is passed over.
std::vector<int> NamedChoices(const v1::Question& question, WordSpan words);

}  // namespace erode
