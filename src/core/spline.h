// Cubic B-splines on uneven knots, continued beyond the outer ones as straight lines.
#ifndef BASISREG_CORE_SPLINE_H
#define BASISREG_CORE_SPLINE_H

#include <algorithm>
#include <cmath>
#include <vector>

#include "types.h"

namespace basisreg {

// The values of four neighbouring functions.
using Four = Eigen::Matrix<double, 4, 1, Eigen::DontAlign>;

class Spline {
 public:
  // The knots rise from 0 to 1, in units of `span` from `origin`. A periodic spline wraps its input
  // into that range, and its last three functions are the first three again.
  Spline(const VectorIn& knots, double origin, double span, bool periodic);

  Index size() const { return intervals_ + 3; }

  // The four functions that are not zero at x. Returns the number of the first.
  Index evaluate(double x, Four& out) const {
    const double place = unit(x);
    const Index k = interval(place);
    const double t = (place - knots_[k]) * inverse_[k];
    const auto c = powers_.middleCols<4>(4 * k);
    if (t < 0 || t > 1) {
      out = beyond(k, t);
    } else {
      out = ((c.col(3) * t + c.col(2)) * t + c.col(1)) * t + c.col(0);
    }
    return k;
  }
  // Their first or second derivatives.
  Index differentiate(double x, int order, Four& out) const;

  // With u a coordinate in which the knots are even, the integrals over u of the products of the
  // functions; or of their second derivatives in x, each times (dx / du)^2.
  Matrix inner_products(bool curvature) const;

 private:
  double unit(double x) const {
    const double place = (x - origin_) * scale_;
    return periodic_ ? place - std::floor(place) : place;
  }
  Index interval(double place) const {
    const auto slots = static_cast<double>(first_.size() - 1);
    const auto slot = static_cast<Index>(std::min(std::max(place * slots, 0.0), slots - 1));
    const Index low = first_[slot];
    const Index high = first_[slot + 1];
    if (high - low <= 1) return place < knots_[high] ? low : high;
    const double* knots = knots_.data();
    return std::upper_bound(knots + low + 1, knots + high + 1, place) - knots - 1;
  }
  Four beyond(Index k, double t) const;
  // The derivatives in t, the position within interval k.
  Four slope(Index k, double t) const;
  Four bend(Index k, double t) const;

  Vector knots_;
  Index intervals_;
  double origin_;
  double scale_;
  bool periodic_;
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
