// Counts whose variance is their mean.
#include "likelihood/canonical.h"
#include "likelihood/zero.h"

namespace basisreg {
namespace {

struct Poisson : Family {
  template <typename T, typename S>
  static T deviance(Observation row, const Mean<T>& mean, const S* /*shapes*/) {
    const T excess = mean.value() - row.y;
    return 2 * row.weight * (row.y > 0 ? excess + row.y * (std::log(row.y) - mean.log()) : excess);
  }

  static double information(Observation row, const InverseLink& at, const double* /*shapes*/) {
    return row.weight / at.mean[0];
  }

  static constexpr Link kCanonical = Link::kLog;

  static Eigen::ArrayXd losses(const RowArrayIn& eta, const Eigen::ArrayXd& y, RowArray& residual,
                               RowArray& variance) {
    variance = exp_rows(eta);
    residual = y - variance;
    // The kernel's exponential stops rising here, where a true one is about to overflow.
    constexpr double kGreatestEta = 700;
    if (eta.maxCoeff() > kGreatestEta) return Eigen::ArrayXd::Constant(y.size(), kInfinity);
    return y * (log_rows(y) - eta) - residual;
  }

  static Eigen::ArrayXd skews(const RowArrayIn& eta) { return exp_rows(eta); }
};

[[maybe_unused]] const bool kPoissonAdded =
    add_canonical_family<Poisson>("poisson") && add_zeros<Poisson>("poisson", true);

}  // namespace
}  // namespace basisreg
