// The Tweedie density and distribution function, which R lacks.
#include <algorithm>
#include <cmath>
#include <vector>

#include "bind.h"
#include "likelihood/tweedie.h"
#include "linalg/runtime.h"

namespace {

// The sum of a Poisson number of gamma variables, each of one shape and of scale 1.
class CompoundGamma {
 public:
  explicit CompoundGamma(double shape) : shape_(shape) {}

  // The chance of at most x: the terms of each number, from the Poisson mode outwards.
  double cdf(double x, double rate) {
    if (std::isnan(x) || !(rate >= 0)) return R_NaN;
    if (x <= 0) return x < 0 ? 0 : std::exp(-rate);
    if (std::isinf(x) || rate == 0) return 1;
    if (rate > kNormalRate) {
      return R::pnorm(x, rate * shape_, std::sqrt(rate * shape_ * (1 + shape_)), 1, 0);
    }
    const double low = std::max(rate - kLowNumbers * std::sqrt(rate), 0.0);
    const double stride = std::max(std::floor(std::sqrt(low / (1 + shape_)) / kPerWidth), 1.0);
    const double mode = std::max(std::floor(rate), 1.0);
    const Point number{rate, std::log(rate)};
    const Point sum{x, std::log(x)};
    double total = std::exp(-rate);
    for (double j = mode; j >= 1; j -= stride) {
      const double chance = stride * poisson(j, number);
      if (!(chance > kRounding * total)) break;
      total += chance * gamma(j, sum, kRounding * total / chance);
    }
    for (double j = mode + stride;; j += stride) {
      const double chance = stride * poisson(j, number);
      const double term = chance > 0 ? chance * gamma(j, sum, kRounding * total / chance) : 0;
      total += term;
      if (!(term > kRounding * total)) break;
    }
    return std::min(total, 1.0);
  }

 private:
  struct Point {
    double value, log;
  };

  // A term this small beside the total is lost.
  static constexpr double kRounding = 1e-16;

  // The terms are smooth, so their sum is exact to rounding with so many to the width of their
  // bend. That is narrowest at low numbers, so it is taken so many standard deviations down.
  static constexpr double kPerWidth = 1.5;
  static constexpr double kLowNumbers = 4;

  // Up to here plain formulas keep 13 digits and beat R's functions, whose care is needed beyond.
  static constexpr double kPlain = 200;

  // Past this rate the skewness is as small as the effect of rounding x.
  static constexpr double kNormalRate = 1e15;

  // The log of (j step)!, from a table that grows as needed.
  static double log_factorial(double j, double step, std::vector<double>& table) {
    const auto place = static_cast<std::size_t>(j);
    while (table.size() <= place) {
      table.push_back(std::lgamma(static_cast<double>(table.size()) * step + 1));
    }
    return table[place];
  }

  double poisson(double j, Point rate) {
    if (rate.value > kPlain) return R::dpois(j, rate.value, 0);
    return std::exp(j * rate.log - rate.value - log_factorial(j, 1, of_numbers_));
  }

  // The chance that j variables add up to at most x, to within `slack`, by its power series.
  double gamma(double j, Point x, double slack) {
    double a = j * shape_;
    if (x.value > kPlain || j > 2 * kPlain) return R::pgamma(x.value, a, 1, 1, 0);
    double term = std::exp(a * x.log - x.value - log_factorial(j, shape_, of_shapes_));
    // So far out, the other tail is less than this term.
    if (2 * a < x.value && term < slack) return 1;
    double total = term;
    while (a < x.value || term > std::max(slack, kRounding * total)) {
      term *= x.value / ++a;
      total += term;
    }
    return total;
  }

  double shape_;
  std::vector<double> of_numbers_, of_shapes_;
};

// A few milliseconds of work.
constexpr R_xlen_t kChancesBetweenPolls = 1024;

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector cpp_tweedie_series(const Rcpp::NumericVector& z, double shape) {
  Rcpp::NumericVector out(z.size());
  for (R_xlen_t i = 0; i < z.size(); ++i) out[i] = basisreg::tweedie_series(z[i], shape).value;
  return out;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector cpp_tweedie_cdf(const Rcpp::NumericVector& x, const Rcpp::NumericVector& rate,
                                    double shape) {
  bind::require(x.size() == rate.size());
  CompoundGamma compound(shape);
  Rcpp::NumericVector out(x.size());
  for (R_xlen_t i = 0; i < x.size(); ++i) {
    out[i] = compound.cdf(x[i], rate[i]);
    if ((i + 1) % kChancesBetweenPolls == 0) basisreg::poll();
  }
  return out;
}
