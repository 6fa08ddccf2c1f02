// Gaussian noise, whose loss is a sum of squares at a variance of 1.
#ifndef BASISREG_LIKELIHOOD_SQUARES_H
#define BASISREG_LIKELIHOOD_SQUARES_H

#include <memory>

#include "design/columns.h"
#include "likelihood/jet.h"
#include "likelihood/likelihood.h"

namespace basisreg {

// There is a column for each response. If the rows are serial, the noise is AR(1): a row's second
// predictor is that of the row before it, and the one shape gives the correlation.
std::unique_ptr<Likelihood> sum_of_squares(const Columns& responses, bool whole_lags);

// The correlation at a lag. Where all lags are whole, that at 1 is the hyperbolic tangent of the
// shape, and else its logistic function.
Jet<1, 1> serial_correlation(double shape, double lag, bool whole_lags);

}  // namespace basisreg

#endif
