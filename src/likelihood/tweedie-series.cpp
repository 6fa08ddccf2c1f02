#include <algorithm>
#include <cmath>
#include <vector>

#include "likelihood/jet.h"
#include "likelihood/tweedie.h"

namespace basisreg {
namespace {

// Terms this far below the greatest, in their log, are lost in rounding.
constexpr double kNegligible = 37;

// The terms follow a bell curve, whose sum is exact to rounding at this many to its width.
constexpr double kPerWidth = 2;

// The denominators of so many terms are kept.
constexpr double kKeptTerms = 4096;

// Past this term, neighbours cannot be told apart.
constexpr double kLastTerm = 1e15;

// The log of a term's denominator, and its first two derivatives in the shape.
Series find_denominator(double j, double shape) {
  const double x = j * shape;
  const Series error = stirling_series(x);
  return {std::lgamma(j + 1) + std::lgamma(x), j * (std::log(x) - 0.5 / x + error[1]),
          j * j * ((1 + 0.5 / x) / x + error[2]), 0};
}

class Denominators {
 public:
  void set_shape(double shape) {
    if (shape != shape_) kept_.clear();
    shape_ = shape;
  }

  Series at(double j) {
    if (j > kKeptTerms) return find_denominator(j, shape_);
    const auto place = static_cast<std::size_t>(j);
    while (kept_.size() < place) {
      kept_.push_back(find_denominator(static_cast<double>(kept_.size() + 1), shape_));
    }
    return kept_[place - 1];
  }

 private:
  double shape_ = 0;
  std::vector<Series> kept_;
};

}  // namespace

// The derivatives are cumulants of j and of u, the slope of a term's log in the shape.
TweedieSeries tweedie_series(double z, double shape) {
  static thread_local Denominators denominators;
  denominators.set_shape(shape);
  const double peak =
      std::max(std::round(std::exp((z - shape * std::log(shape)) / (1 + shape))), 1.0);
  if (!(peak < kLastTerm)) return {std::nan(""), 0, 0, 0, 0, 0, 0, 0};
  const double stride = std::max(std::floor(std::sqrt(peak / (1 + shape)) / kPerWidth), 1.0);
  const Series top = denominators.at(peak);

  // Moments about the greatest term.
  TweedieSeries m{1, 0, 0, 0, 0, -top[2], 0, 0};
  for (const double step : {stride, -stride}) {
    double below = 0;
    for (int k = 1; below > -kNegligible && peak + k * step >= 1; ++k) {
      const double j = k * step;
      const Series own = denominators.at(peak + j);
      const double u = top[1] - own[1];
      below = j * z + top[0] - own[0];
      const double w = std::exp(below);
      m = {m.value + w,           m.z + w * j,
           m.shape + w * u,       m.zz + w * j * j,
           m.z_shape + w * j * u, m.shape_shape + w * (u * u - own[2]),
           m.zzz + w * j * j * j, m.zz_shape + w * j * j * u};
    }
  }
  const double j = m.z / m.value;
  const double u = m.shape / m.value;
  const double jj = m.zz / m.value - j * j;
  const double ju = m.z_shape / m.value - j * u;
  return {peak * z - top[0] + std::log(m.value * stride),
          peak + j,
          u - top[1],
          jj,
          ju,
          m.shape_shape / m.value - u * u,
          m.zzz / m.value - j * (3 * jj + j * j),
          m.zz_shape / m.value - 2 * j * ju - u * (jj + j * j)};
}

}  // namespace basisreg
