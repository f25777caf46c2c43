#pragma once

#include <span>

#include "worker/chat/jinja_source.h"
#include "worker/chat/jinja_values.h"

namespace erode::jinja {

// Evaluates the expression that `tokens` make up, given an object of variables. Throws as the
// functions of jinja_values.h do.
Value Evaluate(std::span<const Token> tokens, const Value& variables);

}  // namespace erode::jinja
