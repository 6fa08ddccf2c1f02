#include "likelihood/tweedie.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "linalg/runtime.h"

namespace basisreg {
namespace {

// Terms this far below the greatest, in their log, are lost in rounding.
constexpr double kNegligible = 37;

// The terms follow a bell curve, whose sum is exact to rounding at this many to its width.
constexpr double kPerWidth = 2;

// The denominators of so many terms are kept.
constexpr std::size_t kKeptTerms = 4096;

// Past this term, neighbours cannot be told apart.
constexpr double kLastTerm = 1e15;

class Denominators {
 public:
  explicit Denominators(double shape) : shape_(shape) {}

  double log_of(double j) {
    if (j > kKeptTerms) return compute(j);
    const auto place = static_cast<std::size_t>(j);
    while (kept_.size() < place) kept_.push_back(compute(static_cast<double>(kept_.size() + 1)));
    return kept_[place - 1];
  }

 private:
  double compute(double j) const { return std::lgamma(j + 1) + std::lgamma(j * shape_); }

  double shape_;
  std::vector<double> kept_;
};

}  // namespace

Vector tweedie_series(const VectorIn& z, double shape) {
  Denominators denominators(shape);
  const double center = shape * std::log(shape);
  Vector out(z.size());
  for (Index i = 0; i < z.size(); ++i) {
    if (i % kKeptTerms == 0) poll();
    const double peak = std::max(std::round(std::exp((z[i] - center) / (1 + shape))), 1.0);
    out[i] = std::nan("");
    if (!(peak < kLastTerm)) continue;
    const double stride = std::max(std::floor(std::sqrt(peak / (1 + shape)) / kPerWidth), 1.0);
    const double top = peak * z[i] - denominators.log_of(peak);
    double sum = 1;
    for (const double step : {stride, -stride}) {
      double below = 0;
      for (Index k = 1; below > -kNegligible; ++k) {
        const double j = peak + static_cast<double>(k) * step;
        if (j < 1) break;
        below = j * z[i] - denominators.log_of(j) - top;
        sum += std::exp(below);
      }
    }
    out[i] = top + std::log(sum * stride);
  }
  return out;
}

}  // namespace basisreg
