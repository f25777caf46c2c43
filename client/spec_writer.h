#pragma once

#include <string>

#include "erode/v1/spec.pb.h"

namespace erode {

// The text of a spec file that reads back as `spec`, less the fields that the client derives.
// With `bare_model`, a single model is not put in a list.
std::string WriteSpec(const v1::SweepSpec& spec, bool bare_model);

}  // namespace erode
