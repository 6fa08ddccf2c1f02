// Rows with the same inputs, and the scatter of the response among them.
//
// A table holds every distinct input whose hash is below a ceiling, which halves whenever the table
// is too full. What it holds in the end does not depend on the order of the rows, so tables merge.
#ifndef BASISREG_DESIGN_TIES_H
#define BASISREG_DESIGN_TIES_H

#include <vector>

#include "design/columns.h"
#include "linalg/types.h"

namespace basisreg {

struct TieTable {
  double share = 1;  // Of the distinct inputs that are held.
  // A column per input: its hash, its count, its weight, then for each response the mean, then the
  // sum of squares about that.
  Matrix entries;
};

struct Keys {
  std::vector<const double*> numbers;
  std::vector<const int*> labels;
};

// A whole number below 2^53 for each row, equal for rows with equal keys.
void hash_rows(const Keys& keys, Index first, Index count, double* out);

TieTable tabulate_ties(const Keys& keys, const Columns& responses);
TieTable merge_ties(const TieTable& a, const TieTable& b);

// With a table's entries in the order of their first means, the sum of the `kept` least squared
// second differences of each of the last means. Each is scaled to the variance of one mean.
Vector least_bends(const MatrixIn& entries, Index responses, Index kept);

}  // namespace basisreg

#endif
