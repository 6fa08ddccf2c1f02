// Columns of which each row meets only a few: B-splines, and the effects of a row's own levels.
// Their inner products cost a few operations per row, whatever their number.
#ifndef BASISREG_DESIGN_SPARSE_H
#define BASISREG_DESIGN_SPARSE_H

#include <vector>

#include "design/columns.h"
#include "design/spline.h"
#include "engine/spectrum.h"
#include "linalg/arrow.h"
#include "linalg/levels.h"
#include "linalg/types.h"

namespace basisreg {

// The functions of one term, repeated for each of its levels. With splines, they are the products
// of one B-spline of each column of x, the first changing fastest. Else they are those columns.
struct Part {
  std::vector<Spline> splines;
  const double* x = nullptr;
  Index rows = 0;
  Index inputs = 0;
  const double* multiplier = nullptr;  // Null for ones.
  const int* level = nullptr;          // From 1.
  Index levels = 1;
  bool local = false;  // Are these the levels that the solver eliminates?

  Index size() const;  // Of one level.
};

// Local parts come after all others.
Layout sparse_layout(const std::vector<Part>& parts);

struct SparseSums {
  Matrix gram;   // A row for each column that a level sees, and a column for each place.
  Matrix cross;  // A row for each place, and a column for each of the data's.
};

// The weighted inner products, of rows within the knots. Each pair of functions is counted in one
// of its two entries of `gram` or split between them, and a function with itself by half.
SparseSums sparse_sums(const std::vector<Part>& parts, const Columns& data);

// What is left of those inner products when the local functions are projected out. The data's
// columns must be orthonormal, and come before the global functions.
struct Projected {
  Compressed levels;  // Rows with the inner products of what was projected out.
  Matrix gram;
  Vector squares;  // The diagonal of `gram` before.
};

// Directions with less than `tolerance` of their functions' squares count as rounding error.
Projected project_levels(const Layout& layout, const MatrixIn& gram, const MatrixIn& cross,
                         double tolerance);

// Residuals are the data times the first of `coefficients`, plus the functions times the others.
// Returns as bin_residuals() does.
Vector bin_sparse_residuals(const std::vector<Part>& parts, const Columns& data,
                            const VectorIn& coefficients, const std::vector<Probe>& probes);

// `factors` has a column for each of the data's, and then for each place. Each row, whitened if it
// is serial, is multiplied by it. `out` gets the first entry of the product, and the sum of the
// squares of any others. The data must have no weights of their own.
void sparse_values(const std::vector<Part>& parts, const Columns& data, const MatrixIn& factors,
                   MatrixOut out);

// out = the functions of one level times `map`; with `order`, their derivatives along one input.
void spline_columns(const Part& part, const MatrixIn& map, Index input, int order, MatrixOut out);

// The sum over the rows of each function of one level.
Vector spline_totals(const Part& part);

}  // namespace basisreg

#endif
