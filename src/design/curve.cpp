#include "design/curve.h"

namespace basisreg {
namespace {

using FourMap = Eigen::Map<Four>;

// The Bernstein polynomials, without their binomial factors.
EIGEN_ALWAYS_INLINE Four bernstein(double t) {
  const double s = 1 - t;
  return {s * s * s, s * s * t, s * (t * t), t * (t * t)};
}

// A row for each B-spline of an interval: its multiples of those.
Eigen::Matrix4d bernstein_multiples(const Spline& spline, Index k) {
  Eigen::Matrix4d powers;
  powers << 1, 3, 3, 1, 0, 1, 2, 1, 0, 0, 1, 1, 0, 0, 0, 1;
  return spline.powers(k) * powers;
}

}  // namespace

bool is_plain_curve(const Part& part) {
  return part.splines.size() == 1 && part.level == nullptr && part.multiplier == nullptr;
}

Vector curve_totals(const Part& part) {
  const Spline& spline = part.splines[0];
  const auto add = [&](Index first, Index rows, Weighted /*block*/, double* table) {
    const CurvePlaces places(spline, part.x + first, rows);
    for (Index i = 0; i < rows; ++i) {
      FourMap(table + 4 * places.intervals[i]) += bernstein(places.positions[i]);
    }
  };
  const Vector table = sum_rows({{}, nullptr, part.rows, {}}, 4 * spline.intervals(), 40, add);
  Vector out = Vector::Zero(spline.size());
  for (Index k = 0; k < spline.intervals(); ++k) {
    out.segment<4>(k) += bernstein_multiples(spline, k) * table.segment<4>(4 * k);
  }
  return out;
}

}  // namespace basisreg
