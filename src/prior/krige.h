// Kriging from many sites. Space is cut into tiles that depend on the sites alone, so a prediction
// does not depend on which others are asked for. The points of a tile share one neighbourhood: all
// sites in and around it, and ever sparser ones farther out. Variances are those of the errors of
// this very predictor.
#ifndef BASISREG_PRIOR_KRIGE_H
#define BASISREG_PRIOR_KRIGE_H

#include "prior/field.h"

namespace basisreg {

enum class Spread : int { kNone = 0, kVariance, kCovariance };

// Where a field is wanted. With `multiples`, each point stands for so many times the first and the
// second derivative along a `direction`.
struct Targets {
  Matrix points;
  Matrix multiples;
  Vector direction;

  Targets select(const Indices& rows) const;
};

struct Kriged {
  Matrix values;  // The kriging weights of each point times the columns.
  Matrix spread;  // Empty, a column of variances, or the covariance.
};

// `columns` has a row for each site, and `size` is the most sites in a neighbourhood.
Kriged krige(const Field& field, const MatrixIn& columns, const Targets& targets, Index size,
             Spread spread);

// The same where each point is a tile by itself, and the `values` are the weights themselves.
// `sites` gets the site of each. Unless they are to be `spread_out`, they are the nearest.
Kriged kriging_weights(const Field& field, const Targets& targets, bool spread_out, Spread spread,
                       Eigen::Map<Eigen::MatrixXi> sites);

}  // namespace basisreg

#endif
