// The share of successes in as many trials as a row's weight.
#include "likelihood/family.h"

namespace basisreg {
namespace {

struct Binomial : Family {
  static bool allows(const InverseLink& at) { return at.mean[0] >= 0 && at.complement >= 0; }

  template <typename T, typename S>
  static T deviance(Observation row, const Mean<T>& mean, const S* /*shapes*/) {
    const double y = row.y;
    if (y == 0 || y == 1) return -2 * row.weight * (y == 0 ? mean.log_complement() : mean.log());
    return 2 * row.weight *
           (y * (std::log(y) - mean.log()) + (1 - y) * (std::log1p(-y) - mean.log_complement()));
  }

  static double information(Observation row, const InverseLink& at, const double* /*shapes*/) {
    return row.weight / (at.mean[0] * at.complement);
  }
};

[[maybe_unused]] const bool kBinomialAdded = add_family<Binomial>("binomial");

}  // namespace
}  // namespace basisreg
