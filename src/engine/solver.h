// The two forms in which the search solves a problem. The primal form factors the normal equations
// of the terms' columns, and the dual form the covariance matrix of the rows.
#ifndef BASISREG_ENGINE_SOLVER_H
#define BASISREG_ENGINE_SOLVER_H

#include <memory>

#include "engine/problem.h"

namespace basisreg {

struct Wanted {
  bool slopes = false;
  bool setting_slopes = false;  // Those too?
  bool leave_one_out = false;
  bool folds = false;
  bool fitted = false;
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

  Description fitted;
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

  // The loss that the plain columns leave.
  virtual double total(Index response) const = 0;
  // The design of the rows, or null for cells.
  virtual RowDesign* rows() = 0;
};

// For a problem of rows, whose blocks are priors or given columns with an even penalty.
std::unique_ptr<Solver> dual_solver(Problem& problem);

// Lambda is measured against a dispersion that may move with the shapes. This turns the slopes at a
// fixed precision into those at a fixed lambda, given the slopes of the log dispersion.
void follow_dispersion(const Vector& slopes, Solution& solution);

// The sum of the squared leave-one-out errors at the rows that are `judged`. Under a family it is
// the expansion of the loss at those predictions.
double leave_one_out(const RowValues& rows, const Vector& judged, bool quadratic, double loss);

// A row with less than this left of its leverage has no leave-one-out residual.
constexpr double kLeverageRoom = 1e-10;

}  // namespace basisreg

#endif
