// Functions that are polynomials within cells. Each is a column, with kOrder rows per cell.
#ifndef BASISREG_CORE_PIECEWISE_H
#define BASISREG_CORE_PIECEWISE_H

#include "types.h"

namespace basisreg {

// Applies `map` to each run of as many rows of `values` as it has columns. Neither `values` nor
// `out` may have gaps between its columns.
void within_cells(const MatrixIn& map, const MatrixIn& values, MatrixOut out);

// Finds functions that are orthonormal at the nodes, each node weighted by the mass of its cell,
// with values = functions * r. Returns r, and writes `fit` of the functions in each cell to `out`.
Matrix orthonormal_functions(Matrix values, const VectorIn& mass, const MatrixIn& fit,
                             const MatrixOut& out);

// The inner products over the data of functions given by Chebyshev coefficients. `sums` holds the
// kMoments sums of w T_k in each cell.
Matrix piecewise_gram(const MatrixIn& coefficients, const VectorIn& sums);

}  // namespace basisreg

#endif
