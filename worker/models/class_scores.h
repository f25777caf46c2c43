// What a classifier's outputs say, and how good they are.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace erode {

// Two classes share one output, which is the second's logit with the first's held at zero. So
// their cross-entropy is the binary one.
inline int OutputsFor(int classes) { return classes == 2 ? 1 : classes; }

// The distribution over classes that a model gives one example.
class Prediction {
 public:
  void Read(std::span<const float> outputs);

  // If not, each answer is wrong and each probability NaN.
  bool finite() const { return choice_ >= 0; }
  // The first of the likeliest classes, or -1.
  int choice() const { return choice_; }
  // 1 / n if `label` is among n likeliest classes, and otherwise 0.
  double Credit(int label) const;
  double Probability(int label) const { return probabilities_[label]; }
  // These two are in nats.
  double Loss(int label) const { return log_total_ - logits_[label]; }
  double Entropy() const;

 private:
  // Less the largest.
  std::vector<double> logits_;
  std::vector<double> probabilities_;
  double log_total_ = 0;
  int choice_ = -1;
  int ties_ = 0;
};

// Means over examples.
class ClassTally {
 public:
  void Add(const Prediction& prediction, int label) {
    ++count_;
    credit_ += prediction.Credit(label);
    loss_ += prediction.Loss(label);
  }

  int64_t count() const { return count_; }
  double accuracy() const { return credit_ / static_cast<double>(count_); }
  double loss() const { return loss_ / static_cast<double>(count_); }

 private:
  int64_t count_ = 0;
  double credit_ = 0;
  double loss_ = 0;
};

}  // namespace erode
