// The plain columns of a formula for the spread, whose coefficients are shapes of the likelihood.
// The search then finds them with the mean integrated out, as REML does. At a joint mode with the
// mean, the spread would collapse wherever the mean can follow the rows.
#ifndef BASISREG_LIKELIHOOD_SPREAD_COLUMNS_H
#define BASISREG_LIKELIHOOD_SPREAD_COLUMNS_H

#include <memory>

#include "likelihood/likelihood.h"
#include "linalg/types.h"

namespace basisreg {

// The columns add to the second predictor of a family. Their shapes follow its own.
std::unique_ptr<Likelihood> with_spread_columns(std::unique_ptr<Likelihood> family,
                                                const Eigen::Map<const Matrix>& columns);

}  // namespace basisreg

#endif
