#include "worker/models/class_scores.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace erode {

void Prediction::Read(std::span<const float> outputs) {
  logits_.assign(outputs.size() == 1 ? 1 : 0, 0);
  logits_.insert(logits_.end(), outputs.begin(), outputs.end());
  probabilities_.resize(logits_.size());
  if (!std::ranges::all_of(outputs, [](float output) { return std::isfinite(output); })) {
    choice_ = -1;
    std::ranges::fill(logits_, std::numeric_limits<double>::quiet_NaN());
    probabilities_ = logits_;
    return;
  }
  choice_ = static_cast<int>(std::ranges::max_element(logits_) - logits_.begin());
  const double top = logits_[choice_];
  ties_ = static_cast<int>(std::ranges::count(logits_, top));
  double total = 0;
  for (size_t i = 0; i < logits_.size(); ++i) {
    logits_[i] -= top;
    total += probabilities_[i] = std::exp(logits_[i]);
  }
  log_total_ = std::log(total);
  for (double& probability : probabilities_) probability /= total;
}

double Prediction::Credit(int label) const {
  return finite() && logits_[label] == 0 ? 1.0 / ties_ : 0;
}

double Prediction::Entropy() const {
  return log_total_ -
         std::inner_product(probabilities_.begin(), probabilities_.end(), logits_.begin(), 0.0);
}

}  // namespace erode
