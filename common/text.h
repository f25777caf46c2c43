#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <absl/types/span.h>

namespace erode {

// The shortest text that reads back as `value`; "nan", "inf" and "-inf" where it is not finite.
std::string FormatNumber(double value);

// For people: `digits` significant digits, with no exponent from 0.0001 up to a million.
std::string Rounded(double value, int digits);

// "1 run", "1,200 runs".
std::string Count(int64_t count, std::string_view noun);

// Returns valid UTF-8 that is safe on a terminal: control characters and stray bytes become \xNN.
std::string Printable(std::string_view bytes);

// Printable text in double quotes, cut short if it is long.
std::string Quoted(std::string_view bytes);

// The number of code points in valid UTF-8.
int64_t CountCodePoints(std::string_view text);

// The ending of a message about an unknown word: `; did you mean "x"?` if one of `known` is near
// it, and otherwise a list of them.
std::string Suggest(std::string_view word, absl::Span<const std::string> known);

}  // namespace erode
