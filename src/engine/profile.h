// One penalised term as a function of its lambda, with the rest of the model held fixed.
//
// The rest is projected out, and the term's columns are reduced to an upper bidiagonal B (Elden,
// BIT 17, 1977). Each lambda then costs O(M), or O(M) per row where rows are needed, as it would
// after an SVD but with no iteration.
#ifndef BASISREG_ENGINE_PROFILE_H
#define BASISREG_ENGINE_PROFILE_H

#include "linalg/ridge.h"
#include "linalg/types.h"

namespace basisreg {

struct Profile {
  Vector diagonal;
  Vector above;     // The superdiagonal, with a final zero.
  Matrix response;  // y in the coordinates of B's rows.
  Vector outside;   // The sum of squares that no lambda can reduce, for each response.
  double size;      // The squared Frobenius norm of the term's columns.
  Index rows;       // The dimension left after projection.
  Matrix
      rotation;  // Maps the coordinates of B's columns to coefficients of the rest, then the term.
};

// `columns` is the number of columns in the rest of the model; negative if `rotation` is not
// needed.
Profile make_profile(const Ridge& rest, const MatrixIn& z, Index columns);

// The negative log marginal likelihood, with sigma profiled out and without the constants of the
// rest. `df` is n less the unpenalised columns. `noise_floor` is added to the sum of squares.
Vector profile_reml(const Profile& profile, Index response, const VectorIn& lambda, double df,
                    double noise_floor);

struct Interval {
  double lower;
  double upper;
};

// The lambdas worth trying: from `floor` times the term's size, or from where the term all but
// interpolates, to where it has vanished.
Interval lambda_range(const Profile& profile, double floor);

// Sums over rows, for each lambda: squared residuals, leverages, and squared leave-one-out
// residuals. `rotated` is the rows times `rotation`; `residual` and `leverage` are the rest's.
// Rows with leverage 1 in the rest have no leave-one-out residual, and are passed over.
Matrix profile_row_sums(const Profile& profile, Index response, const VectorIn& lambda,
                        const MatrixIn& rotated, const VectorIn& residual,
                        const VectorIn& leverage);

}  // namespace basisreg

#endif
