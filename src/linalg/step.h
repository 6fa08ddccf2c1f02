// One step of a quasi-Newton method inside a box.
#ifndef BASISREG_LINALG_STEP_H
#define BASISREG_LINALG_STEP_H

#include "linalg/types.h"

namespace basisreg {

// A past step, and the change in the gradient over it.
struct Secant {
  Vector step;
  Vector change;
};

// The BFGS update, which keeps a positive definite matrix so. It is skipped where it would not.
void apply_secant(const Secant& secant, Matrix& hessian);

// Minimises gradient' d + d' hessian d / 2 over lower <= d <= upper, a box that holds 0. A Hessian
// that is not positive definite is damped until it is.
Vector box_step(const Vector& gradient, const Matrix& hessian, const Vector& lower,
                const Vector& upper);

}  // namespace basisreg

#endif
