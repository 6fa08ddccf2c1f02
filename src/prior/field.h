// A Gaussian process on many sites, by Vecchia's approximation: each site is conditioned on its
// nearest earlier ones. That gives a sparse triangular U with U'U near the inverse covariance.
#ifndef BASISREG_PRIOR_FIELD_H
#define BASISREG_PRIOR_FIELD_H

#include "linalg/simd.h"
#include "linalg/types.h"

namespace basisreg {

// The covariance of two sites is the sum over scales of variance * k(|(a - b) map|).
struct Scale {
  Matrix map;
  double variance;
  Shape shape;
};

struct Field {
  Eigen::Map<const Matrix> sites;    // A row for each, in tree_order().
  Eigen::Map<const Vector> nuggets;  // The variance of the noise at each.
  std::vector<Scale> scales;

  double variance() const;
  // A site's nugget, or the least that rounding leaves of it.
  double nugget(Index site) const;
};

// A column for each site, of its neighbours and then itself. The first sites have -1 for those that
// they lack.
using Neighbours = Eigen::Map<const Eigen::MatrixXi>;

void link_sites(const MatrixIn& sites, Eigen::Map<Eigen::MatrixXi> neighbours);

// The rows of U, laid out as the neighbours are.
void field_weights(const Field& field, const Neighbours& neighbours, MatrixOut weights);

enum class Whitening : int { kApply = 0, kTransposed, kInverse, kSquares };

// U, U' or U^-1 times some columns; or the transpose of U's squared entries times them.
void whiten(const Neighbours& neighbours, const MatrixIn& weights, Whitening how,
            const MatrixIn& columns, MatrixOut out);

// In the settings that simd.h lists for each scale.
struct FieldSlopes {
  Vector squares;      // Of half the sum of the squares of U times the columns.
  Vector determinant;  // Of the log determinant of the covariance.
  Matrix information;  // Fisher's.
};

FieldSlopes field_slopes(const Field& field, const Neighbours& neighbours, const MatrixIn& columns);

}  // namespace basisreg

#endif
