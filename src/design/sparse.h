// Values of models at rows that each meet only a few functions: B-splines, and the effects of a
// row's own levels. They cost a few operations per row, whatever the number of functions.
#ifndef BASISREG_DESIGN_SPARSE_H
#define BASISREG_DESIGN_SPARSE_H

#include <vector>

#include "design/columns.h"
#include "design/spline.h"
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

  Index size() const;  // Of one level.
};

// The functions of all parts, each level by level.
Index count_functions(const std::vector<Part>& parts);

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
