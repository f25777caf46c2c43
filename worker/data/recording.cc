#include "worker/data/recording.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include <absl/strings/numbers.h>

#include "common/mapped_file.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/data/npy.h"
#include "worker/data/point_labels.h"

namespace erode {
namespace {

constexpr int64_t kMaxClasses = 1000;
constexpr int64_t kMaxClassPoints = 2000;
constexpr int64_t kMaxValues = int64_t{1} << 31;
// Doubles are scaled if the largest has more binary digits than this before or after the point.
constexpr int kMaxExponent = 100;

absl::Status CheckShape(const NpyArray& array, bool labelled) {
  if (array.is_text()) return BadInput("holds text, and not numbers");
  const std::string shape = "has the shape " + DescribeShape(array);
  if (array.shape.size() != (labelled ? 2 : 3)) {
    return BadInput(shape, labelled ? "; with --labels, give [points, features]"
                                    : "; give [classes, points, features], or [points, features] "
                                      "with --labels");
  }
  if (array.size() == 0) return BadInput(shape, ", which holds no values");
  if (array.size() > kMaxValues)
    return BadInput(shape, "; the limit is ", Count(kMaxValues, "value"));
  if (labelled && array.shape[0] > kMaxClasses * kMaxClassPoints) {
    return BadInput(shape, "; the limit is ", Count(kMaxClasses * kMaxClassPoints, "point"));
  }
  return absl::OkStatus();
}

absl::Status CheckClasses(int64_t classes, int64_t largest) {
  if (classes < 2) return BadInput("has only one class; geometry needs two or more");
  if (classes > kMaxClasses)
    return BadInput("has ", classes, " classes; the limit is ", kMaxClasses);
  if (largest <= kMaxClassPoints) return absl::OkStatus();
  return BadInput("has a class of ", Count(largest, "point"), "; the limit is ",
                  Count(kMaxClassPoints, "point"));
}

// Labels that are all numbers go by their values, so that 1 and 1.0e+00 are one class, before 10.
void Classify(const std::vector<std::string>& labels, Recording& recording) {
  double value = 0;
  const bool numbers = std::ranges::all_of(labels, [&](const std::string& label) {
    return absl::SimpleAtod(label, &value) && std::abs(value) < 0x1p53;
  });
  std::map<std::pair<double, std::string>, std::vector<int32_t>> classes;
  for (int32_t point = 0; const std::string& label : labels) {
    const bool number = numbers && absl::SimpleAtod(label, &value);
    classes[number ? std::pair(value, FormatNumber(value + 0.0)) : std::pair(0.0, label)].push_back(
        point++);
  }
  for (auto& [key, members] : classes) {
    recording.names.push_back(key.second);
    recording.classes.push_back(std::move(members));
  }
}

// The power of two that brings the values within the range of floats. Geometry has no unit.
int ShiftFor(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  if (largest == 0 || std::isinf(largest)) return 0;
  return std::abs(std::ilogb(largest)) > kMaxExponent ? -std::ilogb(largest) : 0;
}

// Uses the values where they lie, if they are as they have to be.
template <typename Number>
void TakeValues(const NpyArray& array, Recording& recording) {
  const bool usable = array.kind == 'f' && array.item_bytes == sizeof(Number) && !array.swapped &&
                      !array.fortran_order &&
                      reinterpret_cast<uintptr_t>(array.bytes.data()) % sizeof(Number) == 0;
  const auto copy = std::make_shared<std::vector<Number>>();
  if (!usable) *copy = ReadNumbers<Number>(array);
  const Number* values =
      usable ? reinterpret_cast<const Number*>(array.bytes.data()) : copy->data();
  if constexpr (std::is_same_v<Number, double>) {
    if (const int shift = ShiftFor({values, values + array.size()}); shift != 0) {
      if (usable) copy->assign(values, values + array.size());
      for (double& value : *copy) value = std::ldexp(value, shift);
      values = copy->data();
    }
  }
  if (!copy->empty()) recording.storage = copy;
  recording.points = {values, array.shape.back()};
}

}  // namespace

absl::StatusOr<Recording> ReadRecording(const std::string& path, const std::string& labels,
                                        const std::string& column) {
  ERODE_ASSIGN_OR_RETURN(const MappedFile file, MapFile(path));
  ERODE_ASSIGN_OR_RETURN(const NpyArray array, At(path, ParseNpy(file.bytes)));
  ERODE_RETURN_IF_ERROR(At(path, CheckShape(array, !labels.empty())));
  Recording recording{.storage = file.mapping};
  if (labels.empty()) {
    ERODE_RETURN_IF_ERROR(At(path, CheckClasses(array.shape[0], array.shape[1])));
    recording.classes = EqualClasses(array.shape[0], array.shape[1]);
    for (int64_t i = 0; i < array.shape[0]; ++i) recording.names.push_back(absl::StrCat(i));
  } else {
    ERODE_ASSIGN_OR_RETURN(const auto read, ReadPointLabels(labels, column, array.shape[0]));
    Classify(read, recording);
    const size_t largest =
        std::ranges::max_element(recording.classes, {}, &std::vector<int32_t>::size)->size();
    ERODE_RETURN_IF_ERROR(At(labels, CheckClasses(std::ssize(recording.classes), largest)));
  }
  // Floats hold every value of the narrower types.
  if (array.item_bytes <= (array.kind == 'f' ? 4 : 2)) {
    TakeValues<float>(array, recording);
  } else {
    TakeValues<double>(array, recording);
  }
  return recording;
}

}  // namespace erode
