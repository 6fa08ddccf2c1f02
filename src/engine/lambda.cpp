#include "engine/lambda.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace basisreg {

BestLambda minimise_lambda(const std::function<Vector(const Vector&)>& score, Interval range) {
  const double lower = std::log(range.lower);
  const double upper = std::log(range.upper);
  double best = upper;
  double least = std::numeric_limits<double>::infinity();
  // Points run downwards and a gain must exceed rounding, so a flat score gives a large lambda.
  const auto visit = [&](double center, double step, Index side) {
    const auto reach = static_cast<double>(side) * step;
    const Vector points = Vector::LinSpaced(2 * side + 1, center + reach, center - reach)
                              .cwiseMax(lower)
                              .cwiseMin(upper);
    Vector values = score(points.array().exp());
    for (Index i = 0; i < values.size(); ++i) {
      if (values[i] + 1e-14 * std::abs(values[i]) < least) {
        least = values[i];
        best = points[i];
      }
    }
    return values;
  };

  constexpr Index kSide = 32;
  double step = (upper - lower) / (2 * kSide);
  visit((lower + upper) / 2, step, kSide);
  step /= 4;
  visit(best, step, 3);
  // Newton steps on differences. Unlike comparisons of scores, they are smooth in the data.
  double center = best;
  for (const double shrink : {1.0, 0.1}) {
    step *= shrink;
    if (center - step < lower || center + step > upper) return {std::exp(best), least};
    const Vector f = visit(center, step, 1);
    const double curvature = f[0] - 2 * f[1] + f[2];
    if (!(curvature > 1e-13 * std::abs(f[1])) || std::isinf(curvature))
      return {std::exp(best), least};
    center -= step * std::clamp((f[0] - f[2]) / (2 * curvature), -2.0, 2.0);
  }
  center = std::clamp(center, lower, upper);
  const double last = visit(center, 0, 0)[0];
  if (last <= least + 1e-10 * std::abs(least)) return {std::exp(center), last};
  return {std::exp(best), least};
}

}  // namespace basisreg
