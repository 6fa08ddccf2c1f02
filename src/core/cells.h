// The one-pass path: sums of Chebyshev polynomials within cells of each input.
//
// Within a cell no wider than the basis, a basis function is a polynomial of degree kOrder - 1 to
// about 1e-12. These sums therefore give the inner products of any such functions, with each other
// and with other columns, and they add up over rows.
#ifndef BASISREG_CORE_CELLS_H
#define BASISREG_CORE_CELLS_H

#include <vector>

#include "columns.h"
#include "types.h"

namespace basisreg {

// Cell c covers origin + (cells[c] + [0, 1]) / scale. Only occupied cells are listed.
// With a grouping factor, each level has its own copy of the cells.
struct Axis {
  const double* x;
  const int* level;  // From 1. Null without a grouping factor.
  Index levels;
  double origin;
  double scale;
  Vector cells;

  Index count() const { return cells.size() * levels; }
};

// Rows of these matrices run over (degree, cell), degree first.
struct CellSums {
  // Sums of w T_k for each axis. For a surface, one matrix with the second axis along its columns.
  std::vector<Matrix> own;
  // Sums of w D T_k for each axis, one column per column of D. For a surface, one matrix with
  // (degree, cell) of the second axis, then the column of D, along its columns.
  std::vector<Matrix> data;
  // Sums of w T_j T_k for axes (0, 1), (0, 2), (1, 2), (0, 3), ... Empty for a surface.
  std::vector<Matrix> pairs;
};

CellSums additive_sums(const std::vector<Axis>& axes, const Columns& data);
CellSums surface_sums(const Axis& first, const Axis& second, const Columns& data);

// out = the piecewise polynomials whose Chebyshev coefficients are the columns of `coefficients`.
void evaluate_piecewise(const Axis& axis, const MatrixIn& coefficients, MatrixOut out);

}  // namespace basisreg

#endif
