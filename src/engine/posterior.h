// The Gaussian approximation to the coefficients, at settled hyperparameters.
#ifndef BASISREG_ENGINE_POSTERIOR_H
#define BASISREG_ENGINE_POSTERIOR_H

#include <optional>
#include <vector>

#include "engine/curvature.h"
#include "engine/solver-primal.h"

namespace basisreg {

// What is done at the mode under a family, where the fit is a result.
struct Finish {
  bool wanted = false;
  bool canonical = false;  // Is the expected information the observed one?
  // For each block: is it integrated out of the likelihood of the others?
  std::vector<bool> integrated;
  // Rows of multiples of the coefficients that must not be negative.
  Matrix constraints;
  // With these, the one such block is integrated by quadrature. They bound the shapes and the log
  // lambdas, which are then estimated again. One whose bounds are out of order is held.
  Vector lower;
  Vector upper;
  bool expected = false;  // Is the last information to be the expected, under quadrature too?
  // Are passes so dear that a mode should be checked only by the one for that information?
  bool sparing = false;
};

// Coefficients run block by block, each level by level, and are those of the columns before any
// `turn`. Over the dispersion, their covariance is root root' plus the inverse of the sparse factor
// times its transpose.
struct Posterior {
  Vector coefficients;
  Vector kept;
  Matrix root;
  Supernodes shape;
  Vector sparse;
  Indices columns;  // For each coefficient its column in that factor, or -1.

  Vector mode;  // As the design has it.
  Vector term_edf;
  double unpenalised = 0;
  double loss = 0;
  double penalty = 0;  // These two are for the dispersion that lambda is measured against.
  double log_det = 0;
  double score = 0;  // The loss, the penalty and the log determinant, as the search takes them.
  double log_dispersion = 0;
  double inflation = 1;  // The greatest variance inflation factor, which rounding errors grow by.
  bool converged = true;
  bool bounded = false;    // Is the mode at the edge of the family's range,
  bool separated = false;  // or infinitely far?

  Vector point;  // After quadrature, the shapes and the log lambdas.
  Curvature curvature;
};

// Some columns of the design's coefficients, as those of a Posterior.
Matrix posterior_coefficients(RowDesign& design, const MatrixIn& beta);

// Empty if rounding leaves no solution.
std::optional<Posterior> find_posterior(Problem& problem, Primal& primal, const Vector& lambda,
                                        Index response, const Finish& finish);

}  // namespace basisreg

#endif
