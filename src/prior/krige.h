// Kriging from many sites. Space is cut into tiles that depend on the sites alone, so a prediction
// does not depend on which others are asked for. The points of a tile share one neighbourhood: all
// sites in and around it, and ever sparser ones farther out. Variances are those of the errors of
// this very predictor.
#ifndef BASISREG_PRIOR_KRIGE_H
#define BASISREG_PRIOR_KRIGE_H

#include "prior/field.h"

namespace basisreg {

enum class Spread : int { kNone = 0, kVariance, kCovariance };

struct Kriged {
  Matrix values;  // The kriging weights of each point times the columns.
  Matrix spread;  // Empty, a column of variances, or the covariance.
};

// `columns` has a row for each site, and `size` is the most sites in a neighbourhood.
Kriged krige(const Field& field, const MatrixIn& columns, const MatrixIn& points, Index size,
             Spread spread);

}  // namespace basisreg

#endif
