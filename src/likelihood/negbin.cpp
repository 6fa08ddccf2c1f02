// Counts with variance mu + (spread mu)^2. Theta is one over the square of the spread.
#include "likelihood/zero.h"

namespace basisreg {
namespace {

struct NegativeBinomial : Family {
  static constexpr int kShapes = 1;

  template <typename T, typename S>
  static T deviance(Observation row, const Mean<T>& mean, const S* shapes) {
    const S total = row.y + jet::exp(-2 * shapes[0]);
    const T mixing = total * jet::log1p((mean.value() - row.y) * jet::inverse(total));
    return 2 * row.weight * (row.y > 0 ? mixing + row.y * (std::log(row.y) - mean.log()) : mixing);
  }

  template <typename S>
  static S constant(Observation row, const S* shapes) {
    if (row.y == 0) return S{};
    const S theta = jet::exp(-2 * shapes[0]);
    return row.weight * (jet::log1p(row.y * jet::inverse(theta)) +
                         2 * (jet::stirling_error(theta) - jet::stirling_error(theta + row.y)));
  }

  static double information(Observation row, const InverseLink& at, const double* shapes) {
    return row.weight / (at.mean[0] * (1 + at.mean[0] * std::exp(2 * shapes[0])));
  }
};

[[maybe_unused]] const bool kNegativeBinomialAdded =
    add_family<NegativeBinomial>("negbin") && add_zeros<NegativeBinomial>("negbin", true);

}  // namespace
}  // namespace basisreg
