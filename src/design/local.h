// Local linear smoothing.
#ifndef BASISREG_DESIGN_LOCAL_H
#define BASISREG_DESIGN_LOCAL_H

#include "linalg/types.h"

namespace basisreg {

// Row i of `neighbours` lists rows of x, from 1. The same row of the result holds the weights that
// give, from their responses, the value at row i of `at` of a plane fitted to them by least squares
// with weights `closeness`. Directions in which the neighbours do not vary get no slope.
Matrix local_linear_weights(const MatrixIn& x, const MatrixIn& at,
                            const Eigen::Ref<const Eigen::MatrixXi>& neighbours,
                            const MatrixIn& closeness);

}  // namespace basisreg

#endif
