// The one solver: minimise |y - x beta|^2 + sum_j penalty_j beta_j^2.
#ifndef BASISREG_LINALG_RIDGE_H
#define BASISREG_LINALG_RIDGE_H

#include <optional>

#include "linalg/qr.h"
#include "linalg/types.h"

namespace basisreg {

// The factored problem. It gives the solution, and is the background against which one more term
// is profiled.
struct Ridge {
  Qr qr;              // Of x above one row sqrt(penalty_j) e_j per penalised column.
  Indices kept;       // The columns in the QR. Unpenalised ones that depend on others are left out.
  Matrix rotated;     // Q' y, one column per response.
  double log_det;     // log |x'x + Lambda| - log |Lambda|, the latter over penalised columns.
  Index unpenalised;  // How many of the kept columns have no penalty.
};

Ridge factor_ridge(const MatrixIn& x, const VectorIn& penalty, const MatrixIn& y);

// (x'x + Lambda)^-1 = root root'. The rows of columns left out are zero.
Matrix ridge_root(const Ridge& ridge, Index columns);

// Zero for the columns left out.
Matrix ridge_coefficients(const Ridge& ridge, Index columns);

// R^-1 b, with its rows moved to the places of the kept columns.
Matrix ridge_back_solve(const Ridge& ridge, Matrix b, Index columns);

// The minimum of the objective, for each response.
Vector ridge_minimum(const Ridge& ridge);

struct NormalSolution {
  Matrix coefficients;
  Matrix root;
  double log_det;
};

// The same by the normal equations, which cost a third as much. Empty unless the penalty bounds
// their condition so well that they keep about ten digits.
std::optional<NormalSolution> solve_normal(const MatrixIn& x, const VectorIn& penalty,
                                           const MatrixIn& y);

}  // namespace basisreg

#endif
