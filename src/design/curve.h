// Passes over the rows for one spline of one input by itself, which is the commonest tall model.
// Sums are kept by interval, against the cubic Bernstein polynomials, and only at the end turned
// into those of the B-splines. Both are never negative, so that step cancels no digits.
#ifndef BASISREG_DESIGN_CURVE_H
#define BASISREG_DESIGN_CURVE_H

#include <array>

#include "design/columns.h"
#include "design/sparse.h"
#include "design/spline.h"
#include "linalg/types.h"

namespace basisreg {

// The intervals of a block of rows, and the positions in them. A loop of its own lets the processor
// overlap the rows.
struct CurvePlaces {
  CurvePlaces(const Spline& spline, const double* x, Index rows) {
    for (Index i = 0; i < rows; ++i) intervals[i] = spline.locate(x[i], positions[i]);
  }
  std::array<Index, kBlock> intervals;
  std::array<double, kBlock> positions;
};

// Is this one spline of one input, with no levels or multiplier?
bool is_plain_curve(const Part& part);

// As spline_totals(), for such a part. Its rows must lie within its knots.
Vector curve_totals(const Part& part);

}  // namespace basisreg

#endif
