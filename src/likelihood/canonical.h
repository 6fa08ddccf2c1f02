// A family under its canonical link, by whole batches on the vector kernels. The observed
// information is then the expected, and the derivatives of the loss are the cumulants. Beside what
// family.h asks for the other links, F has its link kCanonical and
//   losses(eta, y, residual, variance)   half of each row's deviance; it sets the last two
//   skews(eta)                           the third cumulants
#ifndef BASISREG_LIKELIHOOD_CANONICAL_H
#define BASISREG_LIKELIHOOD_CANONICAL_H

#include <cmath>
#include <memory>

#include "likelihood/family.h"
#include "linalg/types.h"

namespace basisreg {

using RowArray = Eigen::Map<Eigen::ArrayXd>;
using RowArrayIn = Eigen::Map<const Eigen::ArrayXd>;

inline Eigen::ArrayXd exp_rows(Eigen::ArrayXd x) {
  kernels().exp(x.size(), 1, x.data());
  return x;
}

// It is finite at 0.
inline Eigen::ArrayXd log_rows(Eigen::ArrayXd x) {
  kernels().log(x.size(), x.data());
  return x;
}

template <typename F>
class CanonicalLikelihood final : public Likelihood {
 public:
  explicit CanonicalLikelihood(const Response& response) : response_(response) {}

  static std::unique_ptr<Likelihood> make(const Response& response) {
    if (response.link != F::kCanonical) return std::make_unique<FamilyLikelihood<F>>(response);
    return std::make_unique<CanonicalLikelihood>(response);
  }

  double expand(const Batch& batch, bool /*expected*/, double* score,
                double* weights) const override {
    RowArray residual(score, batch.rows);
    RowArray variance(weights, batch.rows);
    Eigen::ArrayXd loss =
        F::losses(RowArrayIn(batch.eta, batch.rows), at(response_.y, batch), residual, variance);
    if (response_.weights != nullptr) {
      const Eigen::ArrayXd prior = at(response_.weights, batch);
      loss *= prior;
      residual *= prior;
      variance *= prior;
    }
    if (batch.losses != nullptr) RowArray(batch.losses, batch.rows) = 2 * loss;
    return 2 * loss.sum();
  }

  void differentiate(const Batch& batch, const double* variance,
                     const RowSlopes& out) const override {
    RowArray tilt(out.tilt, batch.rows);
    tilt = F::skews(RowArrayIn(batch.eta, batch.rows)) * RowArrayIn(variance, batch.rows);
    if (response_.weights != nullptr) tilt *= at(response_.weights, batch);
  }

 private:
  static Eigen::ArrayXd at(const double* column, const Batch& batch) {
    Eigen::ArrayXd out(batch.rows);
    for (Size i = 0; i < batch.rows; ++i) out[i] = column[batch.row[i]];
    return out;
  }

  Response response_;
};

template <typename F>
bool add_canonical_family(const char* name) {
  family_maker(name) = CanonicalLikelihood<F>::make;
  return true;
}

}  // namespace basisreg

#endif
