// How alike two layers' views of the same examples are.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "worker/analysis/points.h"

namespace erode {

// Layers are compared on at most this many of the examples, evenly spaced.
inline constexpr int64_t kComparedExamples = 256;

// The inner products of those examples about their mean, scaled to unit norm: the lower triangle of
// their matrix, by rows.
struct Representation {
  // If set, there are no products.
  std::string undefined_reason;
  std::vector<float> products;
};

Representation Represent(const Points& points, int64_t examples);

// The number of products that Represent gives.
int64_t CountProducts(int64_t examples);

// The two below take equally many products.

// Linear centred kernel alignment (Kornblith, Norouzi, Lee and Hinton 2019).
double KernelAlignment(std::span<const float> a, std::span<const float> b);

// Representational similarity: Spearman's correlation of the Euclidean distances between examples.
// It is NaN if one side's distances are all equal.
double RepresentationalSimilarity(std::span<const float> a, std::span<const float> b);

}  // namespace erode
