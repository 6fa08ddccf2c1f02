// Gaussian responses whose mean has a link.
#include "likelihood/family.h"

namespace basisreg {
namespace {

struct LinkedNormal : DispersedFamily {
  static bool allows(const InverseLink& /*at*/) { return true; }

  template <typename T, typename S>
  static T deviance(Observation row, const Mean<T>& mean, const S* shapes) {
    const T residual = row.y - mean.value();
    return precision(row, shapes) * residual * residual;
  }

  template <typename S>
  static S constant(Observation /*row*/, const S* shapes) {
    return 2 * shapes[0];
  }

  static double information(Observation row, const InverseLink& /*at*/, const double* shapes) {
    return precision(row, shapes);
  }
};

[[maybe_unused]] const bool kLinkedNormalAdded = add_family<LinkedNormal>("gaussian");

}  // namespace
}  // namespace basisreg
