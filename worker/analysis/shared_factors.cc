#include "worker/analysis/shared_factors.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <numeric>
#include <ranges>
#include <vector>

#include "worker/analysis/factorization.h"
#include "worker/models/kernel.h"

namespace erode {
namespace {

// The published method tries ten more factors than hold this share of the variance.
constexpr double kExplained = 0.95;
constexpr int64_t kSpareFactors = 10;
// It stops, once it has tried five, when the correlation has risen three times running.
constexpr int64_t kFewestTried = 5;
constexpr int kRises = 3;

// A descent ends when a step gains less than this share of the cost. The ranks are compared at the
// first, and the best one is then taken to the second.
constexpr double kRoughGain = 3e-5;
constexpr double kFineGain = 1e-7;
constexpr int kMaxSteps = 400;
constexpr int kMaxHalvings = 20;
constexpr size_t kRememberedSteps = 4;
// In radians.
constexpr double kFirstStep = 0.05;
constexpr double kLongestStep = 0.3;

// A centre is swallowed when its length, and the share of its length that is left, both fall to
// this much of the median's.
constexpr double kSwallowed = 0.3;

// Some factors, with the cost f = ½ Σ G_ij² / (G_ii G_jj) of the centres' residual products G.
struct Trial {
  Matrix factors;
  double cost = 0;
  // Within the Stiefel manifold.
  Matrix gradient;
};

// Turns the products `shared` of the centres' projections into 2 (diag h − W), with
// W_ij = G_ij / (G_ii G_jj) and h_i = Σ_j W_ij G_ij / G_ii. Returns the cost.
ERODE_VECTORIZED double Weigh(const Matrix& gram, Matrix& shared) {
  AlignedVector<double> inverses(gram.stride());
  for (int64_t i = 0; i < gram.rows(); ++i) {
    const double left = gram[i][i] - shared[i][i];
    if (left <= 0) return std::numeric_limits<double>::infinity();
    inverses[i] = 1 / left;
  }
  double cost = 0;
  for (int64_t i = 0; i < gram.rows(); ++i) {
    const double* whole = gram[i];
    double* row = shared[i];
    const double inverse = inverses[i];
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t j = 0; j < inverses.size(); ++j) {
      const double residual = whole[j] - row[j];
      const double weight = residual * inverse * inverses[j];
      sum += weight * residual;
      row[j] = -2 * weight;
    }
    row[i] += 2 * sum * inverse;
    cost += sum / 2;
  }
  return cost;
}

ERODE_VECTORIZED void MultiplyElements(const Matrix& factors, Matrix& target) {
  const std::span<double> values = target.values();
  for (size_t i = 0; i < values.size(); ++i) values[i] *= factors.values()[i];
}

// Takes out of `change` what would only turn the factors among themselves.
void MakeTangent(const Matrix& factors, Matrix& change) {
  AddScaled(-1, Product(InnerProducts(change, factors), factors).values(), change.values());
}

// Limited-memory BFGS, which starts from a guess at the inverse curvature along each element.
class Curvature {
 public:
  explicit Curvature(Matrix guess) : guess_(std::move(guess)) {}

  Matrix Descent(Matrix gradient) const {
    std::vector<double> shares;
    for (const Step& step : std::views::reverse(steps_)) {
      shares.push_back(Dot(step.move.values(), gradient.values()) / step.product);
      AddScaled(-shares.back(), step.turn.values(), gradient.values());
    }
    MultiplyElements(guess_, gradient);
    Scale(steps_.empty() ? -kFirstStep / std::sqrt(Dot(gradient.values(), gradient.values()))
                         : -scale_,
          gradient.values());
    for (const Step& step : steps_) {
      const double back = Dot(step.turn.values(), gradient.values()) / step.product;
      AddScaled(-shares.back() - back, step.move.values(), gradient.values());
      shares.pop_back();
    }
    return gradient;
  }

  void Learn(Trial before, const Trial& after) {
    Step step{std::move(before.factors), std::move(before.gradient)};
    AddScaled(-1, after.factors.values(), step.move.values());
    AddScaled(-1, after.gradient.values(), step.turn.values());
    step.product = Dot(step.move.values(), step.turn.values());
    if (step.product <= 0) return;
    Matrix guessed = step.turn;
    MultiplyElements(guess_, guessed);
    scale_ = step.product / Dot(guessed.values(), step.turn.values());
    steps_.push_back(std::move(step));
    if (steps_.size() > kRememberedSteps) steps_.pop_front();
  }

 private:
  // The changes in the factors and in the gradient, and their inner product.
  struct Step {
    Matrix move;
    Matrix turn;
    double product = 0;
  };

  const Matrix guess_;
  double scale_ = 1;
  std::deque<Step> steps_;
};

class FactorSearch {
 public:
  explicit FactorSearch(const Matrix& centers)
      : centers_(centers),
        transposed_(centers.Transposed()),
        gram_(TransposedProduct(centers, centers)) {
    for (int64_t axis = 0; axis < centers.rows(); ++axis) {
      variances_.push_back(Dot(RowOf(centers, axis), RowOf(centers, axis)));
    }
  }

  int64_t MostFactors() const {
    std::vector<double> sums(variances_.size());
    std::partial_sum(variances_.begin(), variances_.end(), sums.begin());
    const int64_t below = std::ranges::lower_bound(sums, kExplained * sums.back()) - sums.begin();
    return std::min(kSpareFactors + std::max<int64_t>(below, 1), centers_.rows() - 1);
  }

  // Adds to `factors` the principal axes of which they leave the most, until there are `count`.
  Matrix Extend(const Matrix& factors, int64_t count) const {
    Matrix extended(count, centers_.rows());
    std::ranges::copy(factors.values(), extended.values().begin());
    for (int64_t next = factors.rows(); next < count; ++next) {
      const auto left = [&](int64_t axis) {
        double outside = 1;
        for (int64_t row = 0; row < next; ++row) outside -= std::pow(extended[row][axis], 2);
        return variances_[axis] * outside * outside;
      };
      const int64_t axis = std::ranges::max(std::views::iota(0L, centers_.rows()), {}, left);
      extended[next][axis] = 1;
      Orthonormalize(extended);
    }
    return extended;
  }

  Matrix Descend(Matrix factors, double least_gain) const {
    Curvature curvature(GuessCurvature(factors.rows()));
    Trial now = Evaluate(std::move(factors));
    for (int step = 0; step < kMaxSteps && std::isfinite(now.cost); ++step) {
      Matrix direction = curvature.Descent(now.gradient);
      MakeTangent(now.factors, direction);
      std::optional<Trial> next = SearchLine(now, direction);
      if (!next.has_value()) break;
      if (now.cost - next->cost < least_gain * now.cost) return std::move(next->factors);
      curvature.Learn(std::move(now), *next);
      now = *std::move(next);
    }
    return std::move(now.factors);
  }

  // The inner products of what the factors leave of the centres.
  Matrix Residual(const Matrix& factors) const {
    const Matrix projections = Product(factors, centers_);
    Matrix residual = gram_;
    AddScaled(-1, TransposedProduct(projections, projections).values(), residual.values());
    return residual;
  }

  bool Swallows(const Matrix& residual) const {
    std::vector<double> squares;
    std::vector<double> shares;
    for (int64_t i = 0; i < gram_.rows(); ++i) {
      squares.push_back(residual[i][i]);
      shares.push_back(residual[i][i] / gram_[i][i]);
    }
    const auto bound = [](std::vector<double> values) {
      std::ranges::sort(values);
      return kSwallowed * kSwallowed * values[values.size() / 2];
    };
    const double least_square = bound(squares);
    const double least_share = bound(shares);
    return std::ranges::any_of(std::views::iota(0L, gram_.rows()), [&](int64_t i) {
      return (squares[i] < least_square && shares[i] < least_share) || shares[i] < 1e-12;
    });
  }

 private:
  // Turning a factor towards an axis changes the residual products by about the product of the two
  // lengths. The bounds allow for the axes that the factors cover, and for the cost's other terms.
  Matrix GuessCurvature(int64_t count) const {
    Matrix guess(count, centers_.rows());
    const double next = variances_[count];
    for (int64_t factor = 0; factor < count; ++factor) {
      for (int64_t axis = 0; axis < guess.columns(); ++axis) {
        guess[factor][axis] =
            next / variances_[factor] * next / std::clamp(variances_[axis], next / 10, next);
      }
    }
    return guess;
  }

  Trial Evaluate(Matrix factors) const {
    const Matrix projections = Product(factors, centers_);
    Matrix weights = TransposedProduct(projections, projections);
    const double cost = Weigh(gram_, weights);
    Matrix gradient = Product(Product(projections, weights), transposed_);
    MakeTangent(factors, gradient);
    return {std::move(factors), cost, std::move(gradient)};
  }

  // Halves the step until it gains enough, by Armijo's rule.
  std::optional<Trial> SearchLine(const Trial& start, const Matrix& direction) const {
    const double slope = Dot(start.gradient.values(), direction.values());
    // Where the cost is flat, as when one dimension is left, the gradient is only rounding.
    if (std::isnan(slope) || slope > -1e-12 * start.cost) return std::nullopt;
    double step =
        std::min(1.0, kLongestStep / std::sqrt(Dot(direction.values(), direction.values())));
    for (int halvings = 0; halvings < kMaxHalvings; ++halvings, step /= 2) {
      Matrix moved = start.factors;
      AddScaled(step, direction.values(), moved.values());
      Orthonormalize(moved);
      Trial trial = Evaluate(std::move(moved));
      if (trial.cost <= start.cost + (1e-4 * step * slope)) return trial;
    }
    return std::nullopt;
  }

  const Matrix& centers_;
  const Matrix transposed_;
  const Matrix gram_;
  std::vector<double> variances_;
};

}  // namespace

double MeanCorrelation(const Matrix& gram) {
  double sum = 0;
  for (int64_t i = 0; i < gram.rows(); ++i) {
    for (int64_t j = 0; j < i; ++j) {
      sum += std::abs(gram[i][j]) / std::sqrt(gram[i][i] * gram[j][j]);
    }
  }
  return 2 * sum / static_cast<double>(gram.rows() * (gram.rows() - 1));
}

std::optional<Matrix> FindSharedFactors(const Matrix& centers) {
  Matrix none(0, centers.rows());
  if (centers.rows() < 2) return none;
  const FactorSearch search(centers);
  std::optional<Matrix> best;
  double least = std::numeric_limits<double>::infinity();
  double previous = least;
  int rises = 0;
  Matrix factors = none;
  for (int64_t count = 1; count <= search.MostFactors(); ++count) {
    factors = search.Descend(search.Extend(factors, count), kRoughGain);
    const Matrix residual = search.Residual(factors);
    const double correlation = MeanCorrelation(residual);
    if (search.Swallows(residual)) {
      if (!best.has_value()) least = MeanCorrelation(search.Residual(none));
      // The next count starts afresh, from the principal axes.
      factors = none;
    } else if (correlation < least) {
      least = correlation;
      best = factors;
    }
    rises = correlation <= previous ? 0 : rises + 1;
    previous = correlation;
    if (count >= kFewestTried && rises >= kRises) break;
  }
  if (!best.has_value()) return std::nullopt;
  Matrix refined = search.Descend(*best, kFineGain);
  return search.Swallows(search.Residual(refined)) ? best : std::move(refined);
}

}  // namespace erode
