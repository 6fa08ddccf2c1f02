// How well the marginal likelihood knows some hyperparameters, and what moves with them.
#ifndef BASISREG_ENGINE_CURVATURE_H
#define BASISREG_ENGINE_CURVATURE_H

#include "engine/objective.h"

namespace basisreg {

// Derivatives, with a column for each hyperparameter. A term's lambda moves in all responses.
struct Curvature {
  Matrix hessian;  // Of the score's gradient, with a row for each entry of a point.
  Matrix scales;   // Of the log of each response's noise variance.
  Matrix shifts;   // Under a family, of the coefficients as the design has them.
};

// By differences of the exact gradient, in the `moved` entries of the first response's point. It is
// empty if rounding leaves no score.
Curvature find_curvature(Problem& problem, Objective& objective, const Point& point,
                         const Indices& moved);

}  // namespace basisreg

#endif
