// The share of successes in some trials, whose chance has a beta distribution. Its precision is one
// over the square of the spread.
#include "likelihood/zero.h"

namespace basisreg {
namespace {

struct BetaBinomial : Family {
  static constexpr int kShapes = 1;

  static bool allows(const InverseLink& at) { return at.mean[0] >= 0 && at.complement >= 0; }

  // The log of x (x + 1) ... (x + count - 1), plus the count.
  template <typename T>
  static T log_rising(const T& x, double count) {
    if (count <= 0) return T{};
    return (x - 0.5) * jet::log1p(count * jet::inverse(x)) + count * jet::log(x + count) +
           jet::stirling_error(x + count) - jet::stirling_error(x);
  }

  template <typename T, typename S>
  static T deviance(Observation row, const Mean<T>& mean, const S* shapes) {
    const S precision = jet::exp(-2 * shapes[0]);
    return 2 * row.weight / row.trials *
           (log_rising(precision, row.trials) -
            log_rising(precision * mean.value(), row.trials * row.y) -
            log_rising(precision * mean.complement(), row.trials * (1 - row.y)));
  }

  // Fisher's has no closed form. This is that of the mean and the variance, which is a little less.
  static double information(Observation row, const InverseLink& at, const double* shapes) {
    const double inflation = 1 + (row.trials - 1) / (1 + std::exp(-2 * shapes[0]));
    return row.weight / (at.mean[0] * at.complement * inflation);
  }
};

[[maybe_unused]] const bool kBetaBinomialAdded =
    add_family<BetaBinomial>("betabinomial") && add_zeros<BetaBinomial>("betabinomial", true);

}  // namespace
}  // namespace basisreg
