// The eigenvectors of a pair of banded matrices, each at the cost of its length.
#ifndef BASISREG_LINALG_BAND_H
#define BASISREG_LINALG_BAND_H

#include "linalg/types.h"

namespace basisreg {

// Cubic B-splines overlap this many neighbours on either side.
constexpr Index kBand = 3;

// The vectors v with a v = value * b v and v' b v = 1, by inverse iteration. The values rise, and b
// is positive definite.
Matrix band_vectors(const MatrixIn& a, const MatrixIn& b, const VectorIn& values);

}  // namespace basisreg

#endif
