// Proportions with variance mu (1 - mu) / (1 + precision), where the precision is one over the
// square of the spread.
#include "likelihood/zero.h"

namespace basisreg {
namespace {

struct Beta : Family {
  static constexpr int kShapes = 1;

  static bool allows(const InverseLink& at) { return at.mean[0] >= 0 && at.complement >= 0; }

  template <typename T, typename S>
  static T deviance(Observation row, const Mean<T>& mean, const S* shapes) {
    const S precision = jet::exp(-2 * shapes[0]);
    const auto side = [](const T& count, const T& log_share, double log_seen) {
      return 2 * (count * (log_share - log_seen) + jet::stirling_error(count)) - log_share;
    };
    return row.weight *
           (side(precision * mean.value(), mean.log(), std::log(row.y)) +
            side(precision * mean.complement(), mean.log_complement(), std::log1p(-row.y)));
  }

  template <typename S>
  static S constant(Observation row, const S* shapes) {
    return 2 * row.weight * (shapes[0] - jet::stirling_error(jet::exp(-2 * shapes[0])));
  }

  static double information(Observation row, const InverseLink& at, const double* shapes) {
    const double precision = std::exp(-2 * shapes[0]);
    const auto trigamma = [](double x) { return (1 + 0.5 / x) / x + stirling_series(x)[2]; };
    return row.weight * precision * precision *
           (trigamma(precision * at.mean[0]) + trigamma(precision * at.complement));
  }
};

[[maybe_unused]] const bool kBetaAdded = add_family<Beta>("beta") && add_zeros<Beta>("beta", false);

}  // namespace
}  // namespace basisreg
