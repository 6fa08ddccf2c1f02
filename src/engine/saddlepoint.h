// Tail probabilities of quadratic forms in normal variables.
#ifndef BASISREG_ENGINE_SADDLEPOINT_H
#define BASISREG_ENGINE_SADDLEPOINT_H

#include "linalg/types.h"

namespace basisreg {

// The chance that a weighted sum of independent chi-squared variables is positive. This is the
// saddlepoint approximation in Barndorff-Nielsen's form (Kuonen, Biometrika 86, 1999).
double positive_chance(const Vector& weights, const Vector& df);

}  // namespace basisreg

#endif
