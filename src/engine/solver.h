// The two forms in which the search solves a problem. The primal form factors the normal equations
// of the terms' columns, and the dual form the covariance matrix of the rows.
#ifndef BASISREG_ENGINE_SOLVER_H
#define BASISREG_ENGINE_SOLVER_H

#include <memory>

#include "design/problem.h"
#include "linalg/types.h"

namespace basisreg {

// The continuous settings of all terms.
struct Shapes {
  Vector settings;
  Vector anchor;  // Empty for the exact bases. See Request.
};

struct Wanted {
  bool setting_slopes = false;
  bool lambda_slopes = false;
  bool leave_one_out = false;
  bool folds = false;
  bool fitted = false;
  bool factored = false;  // Is all but the response as in the last solve?
};

// With Q the inverse of the rows' covariance, less the unpenalised columns, and a = Q y.
struct Solution {
  double minimum = 0;  // y' Q y: the penalised sum of squares.
  double rss = 0;
  double log_det = 0;
  double unpenalised = 0;  // The rank of the unpenalised columns.
  double held_out = 0;     // The sum of squared cross-validation errors, if wanted.
  double edf = 0;
  Vector term_edf;

  // For the derivative dK of the covariance in each setting, then in each log lambda:
  Vector traces;     // tr(Q dK),
  Vector gains;      // a' dK a,
  Matrix curvature;  // and (dK_j a)' Q (dK_k a).
  Vector growth;     // For each setting, the derivative of its term's size.

  Vector residual;  // y - C beta at the nodes.
  Vector spread;    // For each term, the sum of squares of its fitted values,
  Matrix curves;    // and those values on the first carrier.
};

struct Prepared {
  Built built = Built::kDone;
  Index term = -1;  // The one that refused.
};

class Solver {
 public:
  virtual ~Solver() = default;

  // `least` holds the least lambda of each term that solve() will be given.
  virtual Prepared prepare(const Shapes& shapes, const Vector& least) = 0;
  // Each term's prior variance, times lambda, summed over the rows with their weights.
  virtual Vector sizes() const = 0;
  // The number of functions in each term; infinite for a covariance matrix.
  virtual Vector counts() const = 0;
  // False if rounding leaves no solution.
  virtual bool solve(const Vector& lambda, Index response, Wanted wanted, Solution& out) = 0;
};

std::unique_ptr<Solver> primal_solver(Problem& problem);
// For a problem whose only carrier holds the rows.
std::unique_ptr<Solver> dual_solver(Problem& problem);

// The request to a block's prior. `last` is the one that it last met, and is kept if it serves.
bool renew_request(const Problem& problem, const Block& block, const Shapes& shapes,
                   const Vector& least, Request& last);

// A row with less than this left of its leverage has no leave-one-out residual.
constexpr double kLeverageRoom = 1e-10;

}  // namespace basisreg

#endif
