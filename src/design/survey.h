// What the sorted values of an input show: which differ only by rounding, and their quantiles.
#ifndef BASISREG_DESIGN_SURVEY_H
#define BASISREG_DESIGN_SURVEY_H

#include "linalg/types.h"

namespace basisreg {

// The first of each run of values that differ only by rounding, and how far from it another may
// lie.
struct Rounding {
  Vector values;
  Vector tolerance;
  bool shown;  // Are there too many such runs for the dense values of a continuous input?
};

Rounding find_rounding(const VectorIn& sorted);

// A tally has a column for each of its sorted bins: the least value, the greatest and their count.
// The values in a bin are taken to be evenly spaced.
Vector tally_quantiles(const MatrixIn& tally, const VectorIn& shares);

}  // namespace basisreg

#endif
