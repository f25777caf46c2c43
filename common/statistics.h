#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

namespace erode {

// The running mean and sample standard deviation of the finite values seen, by Welford's method.
class Moments {
 public:
  void Add(double value) {
    if (!std::isfinite(value)) {
      ++non_finite_;
      return;
    }
    const double step = value - mean_;
    mean_ += step / static_cast<double>(++count_);
    squares_ += step * (value - mean_);
  }

  int64_t count() const { return count_; }
  int64_t non_finite() const { return non_finite_; }
  // NaN without a finite value.
  double mean() const { return count_ > 0 ? mean_ : kNan; }
  // NaN with fewer than two.
  double deviation() const {
    return count_ > 1 ? std::sqrt(squares_ / static_cast<double>(count_ - 1)) : kNan;
  }

 private:
  static constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

  int64_t count_ = 0;
  int64_t non_finite_ = 0;
  double mean_ = 0;
  double squares_ = 0;
};

}  // namespace erode
