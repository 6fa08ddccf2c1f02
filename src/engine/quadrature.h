// The likelihood of a family with one effect in each level of one group, by adaptive quadrature.
// Each level's nodes follow the mean and the variance of its effect (Naylor and Smith, Applied
// Statistics 31, 1982; Rabe-Hesketh, Skrondal and Pickles, Journal of Econometrics 128, 2005).
#ifndef BASISREG_ENGINE_QUADRATURE_H
#define BASISREG_ENGINE_QUADRATURE_H

#include "engine/curvature.h"
#include "engine/solver-primal.h"

namespace basisreg {

class Quadrature {
 public:
  // It starts from the mode that `primal` holds, at a `point` of the shapes and the log lambdas.
  Quadrature(RowDesign& design, Primal& primal, Index block, Vector point);

  // Is any effect so uncertain that Laplace's approximation might err?
  bool is_needed() const;
  // Leaves in the design and in `primal` the expansion of the integrated likelihood. Its effects
  // are their posterior means. False if there is none.
  bool expand(Vector beta);
  // Moves `beta`, and the entries of the point whose bounds are in order, to the REML
  // estimates. False if they do not settle.
  bool maximise(const Vector& lower, const Vector& upper, Vector& beta);
  // Moves the effects to their modes given the rest of `beta`, and expands the plain loss there.
  // The factor stays. Gives what its log determinant lacks, for Laplace's formula to be the
  // integral.
  double find_modes(Vector& beta);

  const Vector& point() const { return point_; }
  const Curvature& curvature() const { return curvature_; }

 private:
  // An expansion's score, and minus its gradient in the coefficients.
  struct Probe {
    double score;
    double restriction;  // The part of that which REML adds.
    Vector at;           // The coefficients, with the effects at their means.
    Vector pull;
  };

  double precision(const Vector& point) const;
  Vector effects(const Vector& all) const;
  void set_effects(const VectorIn& values, Vector& beta) const;
  void integrate(const Vector& point, Pass& pass);
  void match_moments(double prior, const Pass& pass, Expansion& sums);
  Probe probe(const Vector& point, const Vector& beta);
  double restriction_slope() const;
  void place_nodes();
  void adapt(Vector& beta);
  bool newton_step(const Indices& moved, const Vector& lower, const Vector& upper, Vector& beta);

  RowDesign& design_;
  Primal& primal_;
  Index block_;
  Index shapes_;
  Indices places_;  // Of the effects among the coefficients,
  Indices raw_;     // and among the raw functions.
  Vector point_;
  Curvature curvature_;

  Vector nodes_;        // Gauss and Hermite's, for a standard normal,
  Vector log_weights_;  // with their weights over its density.
  // Each level's likelihood is placed as a normal one with this precision, and precision times
  // mean.
  Vector site_precision_;
  Vector site_shift_;
  bool expected_ = false;
  Vector last_;        // The last step in the hyperparameters,
  double step_ = 0;    // the square of the whole of it in standard errors,
  double stride_ = 0;  // and the longest that the next may be.

  // What the last integration found: minus twice the log of it, and the moments of the effects.
  double loss_ = 0;
  Vector means_;
  Vector variances_;
  // The square of how far each mean follows the other coefficients, over how far the factor has it.
  Vector following_;
};

}  // namespace basisreg

#endif
