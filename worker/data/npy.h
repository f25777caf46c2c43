// NumPy's .npy format, versions 1 to 3: a Python dictionary as a header, then the values.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

namespace erode {

// A view of a file's bytes.
struct NpyArray {
  int64_t size() const { return std::ssize(bytes) / item_bytes; }
  bool is_text() const { return kind == 'S' || kind == 'U'; }

  // As NumPy has it: b for booleans, i, u and f for numbers, and S and U for text.
  char kind = 0;
  int64_t item_bytes = 1;
  // The other way round from this machine's.
  bool swapped = false;
  // The first axis is the one that changes fastest.
  bool fortran_order = false;
  std::vector<int64_t> shape;
  // Exactly those of the values.
  std::string_view bytes;
};

// Whether the file starts as a .npy does, or as what people mistake for one.
bool LooksLikeNumPy(std::string_view file);

// What is wrong with the file is InvalidArgument, and reads "is …" or "has …".
absl::StatusOr<NpyArray> ParseNpy(std::string_view file);

// The values of an array of numbers, with the last axis changing fastest. `Number` is float or
// double.
template <typename Number>
std::vector<Number> ReadNumbers(const NpyArray& array);

// Each value as text, in the file's order.
std::vector<std::string> ReadAsText(const NpyArray& array);

// "[3, 4]".
std::string DescribeShape(const NpyArray& array);

}  // namespace erode
