// Positive responses whose spread is in proportion to their mean.
#include "likelihood/zero.h"

namespace basisreg {
namespace {

struct Gamma : DispersedFamily {
  template <typename T, typename S>
  static T deviance(Observation row, const Mean<T>& mean, const S* shapes) {
    const T ratio = row.y * jet::inverse(mean.value());
    return 2 * precision(row, shapes) * (ratio - 1 - jet::log(ratio));
  }

  template <typename S>
  static S constant(Observation row, const S* shapes) {
    return 2 * (shapes[0] + jet::stirling_error(precision(row, shapes)));
  }

  static double information(Observation row, const InverseLink& at, const double* shapes) {
    return precision(row, shapes) / at.mean[0] / at.mean[0];
  }
};

[[maybe_unused]] const bool kGammaAdded =
    add_family<Gamma>("Gamma") && add_zeros<Gamma>("Gamma", false);

}  // namespace
}  // namespace basisreg
