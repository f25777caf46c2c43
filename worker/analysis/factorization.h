// Factorisations of small matrices, which may lack full rank.
#pragma once

#include "worker/analysis/matrix.h"

namespace erode {

// The upper triangular R with RᵀR = `gram`: the R of a thin QR of the vectors whose inner products
// those are. A vector that lies in the span of those before it, to a ten-thousandth of its length
// or to a squared distance of `noise`, gives a row of zeros. There is no pivoting, so that vectors
// which change a little keep their axes.
Matrix Cholesky(const Matrix& gram, double noise = 0);

// Makes the rows orthonormal as Gram and Schmidt do. One that depends on those before becomes zero.
void Orthonormalize(Matrix& rows);

// The coordinates of those same vectors along their principal axes, as [rank, vectors]. The rows
// are orthogonal, and the longest is first.
Matrix PrincipalCoordinates(const Matrix& gram);

}  // namespace erode
