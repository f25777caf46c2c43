// The few directions that the classes' centres have in common (Cohen, Chung, Lee and Sompolinsky
// 2020). The theory takes centres to be uncorrelated, so these are projected out first.
#pragma once

#include <optional>

#include "worker/analysis/matrix.h"

namespace erode {

// The mean absolute cosine between distinct vectors that have these inner products.
double MeanCorrelation(const Matrix& gram);

// `centers` is [rank, classes], as PrincipalCoordinates gives it. Returns the orthonormal factors
// that leave the least correlation, as [factors, rank], among those that swallow no centre. If the
// first one does, more must beat having none, or it returns nullopt. Centres on one line have room
// for none.
std::optional<Matrix> FindSharedFactors(const Matrix& centers);

}  // namespace erode
