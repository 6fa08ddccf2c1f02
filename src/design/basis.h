// Basis functions and kernels. Inputs and centres arrive in units of the width.
#ifndef BASISREG_DESIGN_BASIS_H
#define BASISREG_DESIGN_BASIS_H

#include "linalg/simd.h"
#include "linalg/types.h"

namespace basisreg {

// out(i, j) is the function centred on row j of `centers`, at row i of x.
void evaluate_basis(const MatrixIn& x, const MatrixIn& centers, Shape shape, MatrixOut out);

// Likewise -k'(r) / r. Times a squared difference, it is the derivative in that input's log width.
void evaluate_slope(const MatrixIn& x, const MatrixIn& centers, Shape shape, MatrixOut out);

// Up to `count` rows of x, each as far as possible from those before it.
Indices spread_points(const MatrixIn& x, Index count);

// tanh(x * weights)
Matrix hidden_units(const MatrixIn& x, const MatrixIn& weights);

// The gradient of |residual|^2 in the weights, where residual = y - units * output.
Matrix hidden_gradient(const MatrixIn& x, const MatrixIn& units, const MatrixIn& output,
                       const MatrixIn& residual);

}  // namespace basisreg

#endif
