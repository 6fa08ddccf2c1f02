#include "design/spline.h"

#include <array>

namespace basisreg {
namespace {

// With this many slots to an interval, most slots hold at most one knot.
constexpr Index kSlotsPerInterval = 8;

// A polynomial of degree 2 or less, times a + b t.
Four times_line(const Four& p, double a, double b) {
  return {a * p[0], a * p[1] + b * p[0], a * p[2] + b * p[1], a * p[3] + b * p[2]};
}

// The B-splines on one interval as polynomials, by the recurrence of Cox and de Boor. `around`
// holds the eight nearest knots, in units that make the interval run from 0 to 1.
Eigen::Matrix4d interval_powers(const std::array<double, 8>& around) {
  Eigen::Matrix4d out = Eigen::Matrix4d::Zero();
  out(3, 0) = 1;
  for (Index degree = 1; degree <= 3; ++degree) {
    for (Index j = 3 - degree; j <= 3; ++j) {
      const double rise = around[j + degree] - around[j];
      const double fall = around[j + degree + 1] - around[j + 1];
      Four next = Four::Zero();
      if (j > 3 - degree) next += times_line(out.row(j).transpose(), -around[j] / rise, 1 / rise);
      if (j < 3) {
        next += times_line(out.row(j + 1).transpose(), around[j + degree + 1] / fall, -1 / fall);
      }
      out.row(j) = next.transpose();
    }
  }
  return out;
}

// A stretch of an input over which the spacing of the knots, dx / du, is linear.
struct Stretch {
  double start;
  double spacing;  // At its start.
  double growth;
  double length;  // In u.
};

Stretch make_stretch(double start, double end, double spacing, double growth) {
  const double flat = (end - start) / spacing;
  return {start, spacing, growth, growth == 0 ? flat : std::log1p(growth * flat) / growth};
}

}  // namespace

Spline::Spline(const VectorIn& knots, double origin, double span, bool periodic)
    : knots_(knots),
      intervals_(knots.size() - 1),
      origin_(origin),
      scale_(1 / span),
      periodic_(periodic),
      slots_(static_cast<double>(kSlotsPerInterval * intervals_)),
      inverse_((knots.tail(intervals_) - knots.head(intervals_)).cwiseInverse()),
      powers_(4, 4 * intervals_),
      first_(kSlotsPerInterval * intervals_ + 1) {
  const auto knot = [this](Index j) {
    if (!periodic_) return knots_[std::clamp<Index>(j, 0, intervals_)];
    const Index turns = (j + 3 * intervals_) / intervals_ - 3;
    return knots_[j - turns * intervals_] + static_cast<double>(turns);
  };
  for (Index k = 0; k < intervals_; ++k) {
    std::array<double, 8> around{};
    for (Index j = 0; j < 8; ++j) around[j] = (knot(k + j - 3) - knots_[k]) * inverse_[k];
    powers_.middleCols<4>(4 * k) = interval_powers(around);
  }
  int k = 0;
  for (std::size_t slot = 0; slot < first_.size(); ++slot) {
    const double place = static_cast<double>(slot) / slots_;
    while (k + 1 < intervals_ && knots_[k + 1] <= place) ++k;
    first_[slot] = k;
  }
}

Four Spline::slope(Index k, double t) const {
  const auto c = powers_.middleCols<4>(4 * k);
  return (3 * t * c.col(3) + 2 * c.col(2)) * t + c.col(1);
}

Four Spline::bend(Index k, double t) const {
  return 6 * t * powers_.col(4 * k + 3) + 2 * powers_.col(4 * k + 2);
}

Four Spline::beyond(Index k, double t) const {
  if (t < 0) return powers_.col(4 * k) + t * slope(k, 0);
  return powers_.middleCols<4>(4 * k).rowwise().sum() + (t - 1) * slope(k, 1);
}

Index Spline::search(double place, Index low, Index high) const {
  const double* knots = knots_.data();
  return std::upper_bound(knots + low + 1, knots + high + 1, place) - knots - 1;
}

Four Spline::derivatives(Index k, double t, int order) const {
  constexpr double kRounding = 1e-9;  // An outer knot must not count as beyond itself.
  const double inside = std::clamp(t, 0.0, 1.0);
  const double rate = inverse_[k] * scale_;
  if (order == 1) return slope(k, inside) * rate;
  return bend(k, inside) * (std::abs(t - inside) < kRounding ? rate * rate : 0);
}

Matrix Spline::inner_products(bool curvature) const {
  // Gauss and Legendre's rule of four points is exact for the product of two cubics.
  constexpr std::array<double, 4> kNodes = {0.06943184420297371, 0.33000947820757187,
                                            0.6699905217924281, 0.9305681557970263};
  constexpr std::array<double, 4> kWeights = {0.17392742256872692, 0.32607257743127305,
                                              0.32607257743127305, 0.17392742256872692};
  const auto count = static_cast<double>(intervals_);
  Matrix out = Matrix::Zero(size(), size());
  for (Index k = 0; k < intervals_; ++k) {
    for (std::size_t g = 0; g < kNodes.size(); ++g) {
      const double t = kNodes[g];
      const Four values = curvature
                              ? Four(bend(k, t) * count * count)
                              : Four(powers_.middleCols<4>(4 * k) * Four(1, t, t * t, t * t * t));
      out.block<4, 4>(k, k) += kWeights[g] / count * values * values.transpose();
    }
  }
  return out;
}

Vector place_knots(const VectorIn& quantiles, Index intervals, double rank_share, double grade) {
  const Index count = quantiles.size() - 1;
  const Vector gaps = quantiles.tail(count) - quantiles.head(count);
  const Vector wanted =
      (1 - rank_share + rank_share / static_cast<double>(count) / gaps.array()).inverse();
  // The spacing at each quantile: the least that either side allows.
  Vector at = Vector::Constant(count + 1, kInfinity);
  at[0] = wanted[0];
  for (Index j = 0; j < count; ++j) at[j + 1] = std::min(wanted[j], at[j] + grade * gaps[j]);
  for (Index j = count - 1; j >= 0; --j) {
    at[j] = std::min({at[j], wanted[j], at[j + 1] + grade * gaps[j]});
  }
  // Between two quantiles it grows to what is wanted there, stays, and falls again.
  std::vector<Stretch> stretches;
  for (Index j = 0; j < count; ++j) {
    const double top = std::min(wanted[j], (at[j] + at[j + 1] + grade * gaps[j]) / 2);
    const double risen = quantiles[j] + (top - at[j]) / grade;
    const double falling = std::max(risen, quantiles[j + 1] - (top - at[j + 1]) / grade);
    stretches.push_back(make_stretch(quantiles[j], risen, at[j], grade));
    stretches.push_back(make_stretch(risen, falling, top, 0));
    stretches.push_back({falling, top, -grade, std::log(top / at[j + 1]) / grade});
  }
  double total = 0;
  for (const Stretch& stretch : stretches) total += stretch.length;
  Vector knots = Vector::Ones(intervals + 1);
  Index next = 0;
  double passed = 0;
  for (const Stretch& stretch : stretches) {
    for (; next < intervals; ++next) {
      const double u = total * static_cast<double>(next) / static_cast<double>(intervals) - passed;
      if (u > stretch.length) break;
      const double growth = stretch.growth;
      knots[next] =
          stretch.start + stretch.spacing * (growth == 0 ? u : std::expm1(growth * u) / growth);
    }
    passed += stretch.length;
  }
  return knots;
}

}  // namespace basisreg
