// Values of models at rows that each meet only a few functions: B-splines, and the effects of a
// row's own levels. They cost a few operations per row, whatever the number of functions.
#ifndef BASISREG_DESIGN_SPARSE_H
#define BASISREG_DESIGN_SPARSE_H

#include "design/columns.h"
#include "design/rows.h"

namespace basisreg {

// `factors` has a column for each of the data's, and then for each raw function. Each row, whitened
// if it is serial, is multiplied by it. `out` gets the first entry of the product, and the sum of
// the squares of any others. The data must have no weights of their own.
void sparse_values(Rows& rows, const Columns& data, const MatrixIn& factors, MatrixOut out);

// out = a block's splines times `map`; with `order`, their derivatives along one input.
void spline_columns(const RowBlock& block, const MatrixIn& map, Index input, int order,
                    MatrixOut out);

// The sum over the rows of each raw function.
Vector function_totals(Rows& rows);

}  // namespace basisreg

#endif
