// Cholesky factors and triangular systems.
#ifndef BASISREG_LINALG_CHOLESKY_H
#define BASISREG_LINALG_CHOLESKY_H

#include <functional>

#include "linalg/product.h"
#include "linalg/types.h"

namespace basisreg {

// b = b * r^-1 for upper triangular r.
void solve_right(View r, MatrixOut b);

// r^-1 for upper triangular r.
Matrix invert_upper(View r);
void invert_upper(View r, Matrix& out);

// Overwrites a with the lower triangular l of a = l l'. False if a is not positive definite.
bool cholesky(MatrixOut a);

struct LowRank {
  Matrix factor;   // a is close to factor * factor', and equal to it in the pivots' columns.
  Indices pivots;  // These rows of the factor are lower triangular.
};

// Stops when no diagonal entry left exceeds `tolerance`. `column(j, out)` writes column j of a.
LowRank pivoted_cholesky(Vector diagonal, const std::function<void(Index, double*)>& column,
                         double tolerance, Index max_rank);

}  // namespace basisreg

#endif
