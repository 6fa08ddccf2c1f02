// Passes over columns of data where they lie in memory, without copying them whole.
#ifndef BASISREG_DESIGN_COLUMNS_H
#define BASISREG_DESIGN_COLUMNS_H

#include <functional>
#include <vector>

#include "design/serial.h"
#include "linalg/simd.h"
#include "linalg/types.h"

namespace basisreg {

// The values (data - shift) * factor. Null data stand for a column of ones.
struct Column {
  const double* data;
  double shift;
  double factor;
};

struct Columns {
  std::vector<Column> columns;
  const double* weights;  // Null for equal weights, and for serial rows, which hold their own.
  Index rows;
  Serial serial;

  Index count() const { return static_cast<Index>(columns.size()); }
  // Fills `out` from row `first` on. Serial rows are whitened, but `weights` are not applied.
  void gather(Index first, MatrixOut out) const;
};

// The rows in a block. Not a power of 2, so that its columns fall in different sets of the cache.
constexpr Index kBlock = 1016;

using AddBlock = std::function<void(Index first, Index rows, Weighted block, double* table)>;

// Sums a table over all rows. Stripes of rows fill tables of their own, which are added in order.
Vector sum_rows(const Columns& data, Index size, double flops_per_row, const AddBlock& add);

// The R of a QR of the columns, with each row scaled by the root of its weight.
Matrix triangle(const Columns& data);

// Three rows: each column's minimum and maximum, and 1 if all its values are finite.
Matrix column_ranges(const MatrixIn& x);

// Two rows: each column's weighted mean, and its standard deviation with the weights' sum as
// divisor.
Matrix column_moments(const MatrixIn& x, const VectorIn& weights);

// out = (x - center) / scale, column by column.
void standardise(const MatrixIn& x, const VectorIn& center, const VectorIn& scale, MatrixOut out);

// z z' and z' v for z = standardise(x), which for a wide x is never formed whole.
Matrix standardised_gram(const MatrixIn& x, const VectorIn& center, const VectorIn& scale);
Vector standardised_cross(const MatrixIn& x, const VectorIn& center, const VectorIn& scale,
                          const VectorIn& v);

// Sorted intervals, one per row, that hold every value of x: the values themselves if x has no more
// than `bins`, else the extent of the values in each of that many equal bins.
Matrix occupied_intervals(const VectorIn& x, Index bins);

// Cuts each of some sorted intervals, one per row, into `bins` equal parts. Returns a column for
// each part: the least and the greatest value of x in it, and how many there are.
Matrix tally_intervals(const VectorIn& x, const MatrixIn& intervals, Index bins);

// Those of `count` equal cells over sorted intervals that meet any; none if they are over `most`.
std::vector<double> occupied_cells(const MatrixIn& intervals, double count, double most);

// The gaps between sorted intervals, the largest first.
Vector sorted_gaps(const MatrixIn& intervals);

// The width at which a span covers `count` widths, with none of its sorted gaps counted as more
// than one.
double covering_width(double span, const VectorIn& gaps, double count);

// The sum of the logs of positive values.
double log_sum(const VectorIn& x);

// The place of the first value that is not finite, or the size of x if there is none.
Index first_not_finite(const VectorIn& x);

}  // namespace basisreg

#endif
