// Cubic B-splines on uneven knots, continued beyond the outer ones as straight lines.
#ifndef BASISREG_DESIGN_SPLINE_H
#define BASISREG_DESIGN_SPLINE_H

#include <algorithm>
#include <cmath>
#include <vector>

#include "linalg/types.h"

namespace basisreg {

// The values of four neighbouring functions.
using Four = Eigen::Matrix<double, 4, 1, Eigen::DontAlign>;

class Spline {
 public:
  // The knots rise from 0 to 1, in units of `span` from `origin`. A periodic spline wraps its input
  // into that range, and its last three functions are the first three again.
  Spline(const VectorIn& knots, double origin, double span, bool periodic);

  Index intervals() const { return intervals_; }
  Index size() const { return intervals_ + 3; }

  // The interval that x is in or nearest to, and its position there, which is 0 to 1 inside.
  EIGEN_ALWAYS_INLINE Index locate(double x, double& position) const {
    const double along = (x - origin_) * scale_;
    const double place = periodic_ ? along - std::floor(along) : along;
    const auto slot = static_cast<Index>(std::min(std::max(place * slots_, 0.0), slots_ - 1));
    const Index low = first_[slot];
    const Index high = first_[slot + 1];
    const Index k = high - low > 1 ? search(place, low, high)
                                   : high - (high - low) * static_cast<Index>(place < knots_[high]);
    position = (place - knots_[k]) * inverse_[k];
    return k;
  }

  // The functions k to k + 3, which alone are not zero at position t of interval k.
  EIGEN_ALWAYS_INLINE Four values(Index k, double t) const {
    if (std::abs(t - 0.5) > 0.5) return beyond(k, t);
    const auto c = powers_.middleCols<4>(4 * k);
    return (c.col(3) * t + c.col(2)) * (t * t) + (c.col(1) * t + c.col(0));
  }
  // Their first or second derivatives.
  Four derivatives(Index k, double t, int order) const;
  // A row for each: its multiples of 1, ..., t^3.
  Eigen::Matrix4d powers(Index k) const { return powers_.middleCols<4>(4 * k); }

  // With u a coordinate in which the knots are even, the integrals over u of the products of the
  // functions; or of their second derivatives in x, each times (dx / du)^2.
  Matrix inner_products(bool curvature) const;

 private:
  Index search(double place, Index low, Index high) const;
  Four beyond(Index k, double t) const;
  // The derivatives in t, the position within interval k.
  Four slope(Index k, double t) const;
  Four bend(Index k, double t) const;

  Vector knots_;
  Index intervals_;
  double origin_;
  double scale_;
  bool periodic_;
  double slots_;
  Vector inverse_;                                   // Of each interval's length.
  Eigen::Matrix<double, 4, Eigen::Dynamic> powers_;  // By interval, the multiples of 1, ..., t^3.
  std::vector<int> first_;                           // The interval at the start of equal slots.
};

// Knots that are even in a blend of an input and its rank. The quantiles rise from 0 to 1.
// `rank_share` is the weight of the rank, and the spacing of the knots grows by at most `grade`
// over their number for each unit of distance.
Vector place_knots(const VectorIn& quantiles, Index intervals, double rank_share, double grade);

}  // namespace basisreg

#endif
