#include "worker/data/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <set>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>
#include <c10/util/Half.h>
#include <utf8proc.h>

#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxAxes = 64;

// NumPy's longdouble is whatever the machine's is.
using Extended = long double;  // NOLINT(google-runtime-float)

// By the bytes that they start with.
constexpr auto kOtherFormats = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"PK\x03\x04", "a zip archive, as .npz and .pt files are"},
    {"\x80", "a pickle, which is never loaded"},
    {"\x1F\x8B", "compressed with gzip"},
    {"\x89HDF", "an HDF5 file"},
    {"MATLAB ", "a MATLAB file"},
});

// Takes the parts of a Python literal from the front of some text.
class Literal {
 public:
  explicit Literal(std::string_view text) : rest_(text) {}

  bool Take(std::string_view word) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, word);
  }

  bool TakeString(std::string_view& text) {
    char quote = '\'';
    if (!Take("'")) {
      if (!Take("\"")) return false;
      quote = '"';
    }
    const size_t end = rest_.find(quote);
    if (end == std::string_view::npos) return false;
    text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return true;
  }

  bool TakeBoolean(bool& value) {
    value = Take("True");
    return value || Take("False");
  }

  bool TakeShape(std::vector<int64_t>& shape) {
    if (!Take("(")) return false;
    while (!Take(")")) {
      const size_t digits = std::min(rest_.find_first_not_of("0123456789"), rest_.size());
      if (shape.size() == kMaxAxes ||
          !absl::SimpleAtoi(rest_.substr(0, digits), &shape.emplace_back())) {
        return false;
      }
      rest_.remove_prefix(digits);
      // Python 2 wrote its long integers so.
      Take("L");
      if (!Take(",")) return Take(")");
    }
    return true;
  }

 private:
  std::string_view rest_;
};

absl::Status ReadType(std::string_view description, NpyArray& array) {
  absl::Status unknown = BadInput("has the unknown type ", Quoted(description));
  if (description.find_first_of("<>|=") == 0) {
    array.swapped = description[0] == (std::endian::native == std::endian::little ? '>' : '<');
    description.remove_prefix(1);
  }
  if (description.empty()) return unknown;
  array.kind = description[0];
  if (array.kind == 'O') {
    return BadInput(
        "has pickled Python objects, which are never loaded; save numbers, or text as ",
        "`.astype(str)` gives it, and give classes of unequal size as points and labels");
  }
  if (array.kind == 'c') return BadInput("has complex numbers; save their parts as real features");
  int32_t size = 0;
  if (!absl::SimpleAtoi(description.substr(1), &size) || size < 1) return unknown;
  array.item_bytes = int64_t{size} * (array.kind == 'U' ? 4 : 1);
  const bool whole = size <= 8 && std::has_single_bit<uint32_t>(size);
  const bool known = array.is_text() || (array.kind == 'b' && size == 1) ||
                     ((array.kind == 'i' || array.kind == 'u') && whole) ||
                     (array.kind == 'f' && size > 1 && (whole || size == sizeof(Extended)));
  return known ? absl::OkStatus() : unknown;
}

absl::Status ReadHeader(std::string_view text, NpyArray& array) {
  absl::Status malformed = BadInput("has a malformed header");
  Literal header(text);
  if (!header.Take("{")) return malformed;
  std::set<std::string_view> keys;
  std::string_view description;
  for (std::string_view key; header.TakeString(key); header.Take(",")) {
    if (!keys.insert(key).second || !header.Take(":")) return malformed;
    if (key == "descr" && header.Take("[")) {
      return BadInput("has records with named fields; save a plain array");
    }
    const bool read = (key == "descr" && header.TakeString(description)) ||
                      (key == "fortran_order" && header.TakeBoolean(array.fortran_order)) ||
                      (key == "shape" && header.TakeShape(array.shape));
    if (!read) return malformed;
  }
  return header.Take("}") && keys.size() == 3 ? ReadType(description, array) : malformed;
}

template <typename Stored>
Stored Load(std::string_view place, bool swapped) {
  std::array<char, sizeof(Stored)> bytes;
  std::copy_n(place.begin(), bytes.size(), bytes.begin());
  if (swapped) std::ranges::reverse(bytes);
  return std::bit_cast<Stored>(bytes);
}

// Calls `use` with a value of the type that the array's numbers are stored as.
template <typename Use>
void WithStoredType(const NpyArray& array, Use use) {
  const auto by_size = [&](auto... types) {
    std::ignore = ((std::cmp_equal(sizeof types, array.item_bytes) && (use(types), true)) || ...);
  };
  if (array.kind == 'f') {
    by_size(c10::Half(), 0.0F, 0.0, Extended{});
  } else if (array.kind == 'i') {
    by_size(int8_t{}, int16_t{}, int32_t{}, int64_t{});
  } else {
    by_size(uint8_t{}, uint16_t{}, uint32_t{}, uint64_t{});
  }
}

std::string DecodeItem(std::string_view item, const NpyArray& array) {
  if (array.kind == 'S') return std::string(item.substr(0, item.find('\0')));
  std::string text;
  for (; !item.empty(); item.remove_prefix(sizeof(int32_t))) {
    const auto code = Load<int32_t>(item, array.swapped);
    if (code == 0) break;
    std::array<uint8_t, 4> encoded{};
    text.append(encoded.begin(), encoded.begin() + utf8proc_encode_char(code, encoded.data()));
  }
  return text;
}

}  // namespace

bool LooksLikeNumPy(std::string_view file) {
  return file.starts_with(kMagic) || std::ranges::any_of(kOtherFormats, [&](const auto& format) {
           return file.starts_with(format.first);
         });
}

absl::StatusOr<NpyArray> ParseNpy(std::string_view file) {
  for (const auto& [start, format] : kOtherFormats) {
    if (file.starts_with(start)) return BadInput("is ", format, "; save one array with numpy.save");
  }
  if (file.empty()) return BadInput("is empty");
  absl::Status cut_short = BadInput("is cut short in its header");
  if (kMagic.starts_with(file)) return cut_short;
  if (!absl::ConsumePrefix(&file, kMagic)) {
    return BadInput("is not a .npy file; save one array with numpy.save");
  }
  const int version = static_cast<uint8_t>(file[0]);
  if (version < 1 || version > 3) {
    return BadInput("is of .npy version ", version, ", and versions 1 to 3 are known");
  }
  const size_t start = version == 1 ? 4 : 6;
  if (file.size() < start) return cut_short;
  size_t length = 0;
  for (size_t i = start - 1; i >= 2; --i) length = (length << 8) | static_cast<uint8_t>(file[i]);
  if (file.size() - start < length) return cut_short;
  NpyArray array;
  ERODE_RETURN_IF_ERROR(ReadHeader(file.substr(start, length), array));
  file.remove_prefix(start + length);

  int64_t needed = std::ranges::count(array.shape, 0) > 0 ? 0 : array.item_bytes;
  for (const int64_t extent : array.shape) {
    if (__builtin_mul_overflow(needed, extent, &needed) || needed > std::ssize(file)) {
      return BadInput("is cut short: it has ", Count(std::ssize(file), "byte"),
                      " of values, too few for the shape ", DescribeShape(array));
    }
  }
  if (needed > std::ssize(file)) return BadInput("is cut short before its one value");
  array.bytes = file.substr(0, needed);
  return array;
}

template <typename Number>
std::vector<Number> ReadNumbers(const NpyArray& array) {
  std::vector<Number> numbers(array.size());
  if (numbers.empty()) return numbers;
  const int64_t length = array.shape.empty() ? 1 : array.shape.back();
  const int64_t rows = array.size() / length;
  // The file's index of the first value of each row along the last axis.
  std::vector<int64_t> starts(rows);
  for (int64_t row = 0; row < rows; ++row) {
    starts[row] = array.fortran_order ? 0 : row * length;
    for (int64_t axis = std::ssize(array.shape) - 2, rest = row; array.fortran_order && axis >= 0;
         rest /= array.shape[axis--]) {
      starts[row] = (starts[row] * array.shape[axis]) + (rest % array.shape[axis]);
    }
  }
  const int64_t step = array.fortran_order ? rows : 1;
  // So few columns at a time that either order is read from cache.
  constexpr int64_t kColumns = 64;
  WithStoredType(array, [&]<typename Stored>(Stored) {
    for (int64_t first = 0; first < length; first += kColumns) {
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t i = first; i < std::min(first + kColumns, length); ++i) {
          const auto place = array.bytes.substr((starts[row] + (i * step)) * sizeof(Stored));
          numbers[(row * length) + i] = static_cast<Number>(Load<Stored>(place, array.swapped));
        }
      }
    }
  });
  return numbers;
}

template std::vector<float> ReadNumbers(const NpyArray&);
template std::vector<double> ReadNumbers(const NpyArray&);

std::vector<std::string> ReadAsText(const NpyArray& array) {
  std::vector<std::string> texts;
  for (int64_t index = 0; index < array.size(); ++index) {
    const std::string_view item = array.bytes.substr(index * array.item_bytes, array.item_bytes);
    if (array.is_text()) {
      texts.push_back(DecodeItem(item, array));
      continue;
    }
    WithStoredType(array, [&]<typename Stored>(Stored) {
      const auto value = Load<Stored>(item, array.swapped);
      if constexpr (std::is_integral_v<Stored>) {
        texts.push_back(std::to_string(value));
      } else {
        texts.push_back(FormatNumber(static_cast<double>(value)));
      }
    });
  }
  return texts;
}

std::string DescribeShape(const NpyArray& array) {
  return absl::StrCat("[", absl::StrJoin(array.shape, ", "), "]");
}

}  // namespace erode
