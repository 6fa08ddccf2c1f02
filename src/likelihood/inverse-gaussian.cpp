// Positive responses whose variance grows as the cube of their mean.
#include "likelihood/zero.h"

namespace basisreg {
namespace {

struct InverseGaussian : DispersedFamily {
  template <typename T, typename S>
  static T deviance(Observation row, const Mean<T>& mean, const S* shapes) {
    const T excess = row.y * jet::inverse(mean.value()) - 1;
    return precision(row, shapes) * (1 / row.y) * excess * excess;
  }

  template <typename S>
  static S constant(Observation /*row*/, const S* shapes) {
    return 2 * shapes[0];
  }

  static double information(Observation row, const InverseLink& at, const double* shapes) {
    return precision(row, shapes) / std::pow(at.mean[0], 3);
  }
};

[[maybe_unused]] const bool kInverseGaussianAdded =
    add_family<InverseGaussian>("inverse.gaussian") &&
    add_zeros<InverseGaussian>("inverse.gaussian", false);

}  // namespace
}  // namespace basisreg
