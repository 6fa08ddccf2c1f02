// The share of successes in as many trials as a row's weight.
#include "likelihood/canonical.h"
#include "likelihood/zero.h"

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

  static constexpr Link kCanonical = Link::kLogit;

  // In the odds of the rarer outcome, nothing overflows and the tails keep their digits.
  static Eigen::ArrayXd losses(const RowArrayIn& eta, const Eigen::ArrayXd& y, RowArray& residual,
                               RowArray& variance) {
    const Eigen::ArrayXd odds = exp_rows(-eta.abs());
    Eigen::ArrayXd loss = log_rows(1 + odds);
    bool shares = false;
    for (Index i = 0; i < y.size(); ++i) {
      const double sign = std::copysign(1.0, eta[i]);
      const double rare = (1 + sign) / 2 - sign * y[i];
      const double large = 1 / (1 + odds[i]);
      residual[i] = sign * (odds[i] * large - rare);
      variance[i] = odds[i] * large * large;
      loss[i] += rare * std::abs(eta[i]);
      shares |= y[i] * (1 - y[i]) != 0;
    }
    if (shares) loss += y * log_rows(y) + (1 - y) * log_rows(1 - y);
    return loss;
  }

  static Eigen::ArrayXd skews(const RowArrayIn& eta) {
    Eigen::ArrayXd out = exp_rows(-eta.abs());
    out = out * (1 - out) / (1 + out).cube();
    for (Index i = 0; i < out.size(); ++i) out[i] = std::copysign(out[i], -eta[i]);
    return out;
  }
};

[[maybe_unused]] const bool kBinomialAdded =
    add_canonical_family<Binomial>("binomial") && add_zeros<Binomial>("binomial", true);

}  // namespace
}  // namespace basisreg
