// The part of a Tweedie density, of power between 1 and 2, that has no closed form.
#ifndef BASISREG_LIKELIHOOD_TWEEDIE_H
#define BASISREG_LIKELIHOOD_TWEEDIE_H

#include "linalg/types.h"

namespace basisreg {

// For each z, the log of the sum over j >= 1 of exp(j z) / (j! Gamma(j shape)), as in Dunn and
// Smyth (Statistics and Computing 15, 2005).
Vector tweedie_series(const VectorIn& z, double shape);

}  // namespace basisreg

#endif
