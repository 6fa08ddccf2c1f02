// Sorting an input's values, which costs a small fit more than its sums if done by comparisons.
#ifndef BASISREG_LINALG_SORT_H
#define BASISREG_LINALG_SORT_H

#include "linalg/types.h"

namespace basisreg {

// Values in rising order, with any NaN last.
Vector sorted(Vector x);

// The same without repeats.
Vector sorted_distinct(Vector x);

}  // namespace basisreg

#endif
