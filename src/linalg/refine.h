// Least squares to the accuracy that the data allow, by refinement in double-double arithmetic.
#ifndef BASISREG_LINALG_REFINE_H
#define BASISREG_LINALG_REFINE_H

#include "linalg/types.h"

namespace basisreg {

struct LeastSquares {
  Vector coefficients;
  Matrix root;  // (x'Wx)^-1 = root root'
  double rss;
};

// Improves a solution from QR. The design is x + x_low, where x_low holds what rounding took from
// x. Columns whose row of `root` is zero stay out.
LeastSquares refine_least_squares(const MatrixIn& x, const MatrixIn& x_low, const VectorIn& y,
                                  const VectorIn& weights, LeastSquares start);

// The exact value of x^power, less `rounded`.
Vector power_error(const VectorIn& x, int power, const VectorIn& rounded);

}  // namespace basisreg

#endif
