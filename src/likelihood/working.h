// What steers the reweighting of a family: sums over the rows of two working problems.
#ifndef BASISREG_LIKELIHOOD_WORKING_H
#define BASISREG_LIKELIHOOD_WORKING_H

#include "linalg/types.h"

namespace basisreg {

// For each row: the linear predictor, the information in it, and its score.
struct Working {
  const double* predictor;
  const double* weights;
  const double* score;
};

// The two families whose rows come in millions, each under its canonical link.
enum class Canonical : int { kLogit = 1, kLog };

// Fills a column each with the means, the information and the score, and returns the deviance.
// `weights` may be null. The means stop short of their bounds as those of R's links do.
double canonical_working(Canonical link, const VectorIn& predictor, const double* observed,
                         const double* weights, double* means, double* information, double* score);

// The sums of: the weights; the weighted squares of the residuals; the weighted squares of the
// moves in the log weights; the rows whose weight is still falling, and rising; and under the last
// problem, the weighted squares of the moves in the predictor, and those moves times the score.
// Weights have not moved if they grew as the dispersion did.
Vector working_sums(Index rows, Working now, Working last, double growth);

}  // namespace basisreg

#endif
