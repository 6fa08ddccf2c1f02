// The search for one lambda.
#ifndef BASISREG_ENGINE_LAMBDA_H
#define BASISREG_ENGINE_LAMBDA_H

#include <functional>

#include "engine/profile.h"
#include "linalg/types.h"

namespace basisreg {

struct BestLambda {
  double lambda;
  double score;  // Infinite if no lambda had a score.
};

// Scans the range on a log scale, then closes in. `score` takes many lambdas at once, because a
// call may cost a pass over the data. A score that is not a number never wins.
BestLambda minimise_lambda(const std::function<Vector(const Vector&)>& score, Interval range);

}  // namespace basisreg

#endif
