// A spline on many knots whose second derivative has a penalty of its own at each, by banded
// algebra.
#ifndef BASISREG_ENGINE_BENDS_H
#define BASISREG_ENGINE_BENDS_H

#include "design/spline.h"

namespace basisreg {

struct BandSums {
  Matrix gram;   // Entry (k, j) is the weighted inner product of functions j and j + k.
  Vector cross;  // Theirs with the response.
  Matrix bends;  // Column j takes functions j to j + 2 to the second derivative at knot j.
};

// `weights` may be empty. Derivatives are in the units of the knots.
BandSums band_sums(const Spline& spline, double span, const VectorIn& x, const VectorIn& y,
                   const VectorIn& weights);

// The weighted sums, over some x, of the products of the functions' second derivatives.
Matrix bend_products(const Spline& spline, const VectorIn& x, const VectorIn& weights);

struct BandFit {
  Vector squares;    // Of the bends.
  Vector edf;        // That of each bend.
  double explained;  // The fall in the penalised sum of squares.
  double log_det;    // Of the posterior precision, less that of the prior.
};

BandFit fit_bends(const BandSums& sums, const VectorIn& penalty);

// Sums about each element, with weights that fall by `decay` at each step.
Vector pool_neighbours(const VectorIn& x, double decay);

}  // namespace basisreg

#endif
