#include "likelihood/likelihood.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

namespace basisreg {
namespace {

class HostedLikelihood final : public Likelihood {
 public:
  explicit HostedLikelihood(HostedRows rows) : rows_(std::move(rows)) {}

  bool is_threaded() const override { return false; }

  double expand(const Batch& batch, bool expected, double* score, double* weights) const override {
    const std::vector<double> found = columns(batch, expected);
    std::copy_n(&found[batch.rows], batch.rows, score);
    std::copy_n(&found[2 * batch.rows], batch.rows, weights);
    if (batch.losses != nullptr) std::copy_n(found.begin(), batch.rows, batch.losses);
    return std::accumulate(found.begin(), found.begin() + batch.rows, 0.0);
  }

  void differentiate(const Batch& batch, const double* variance,
                     const RowSlopes& out) const override {
    const std::vector<double> found = columns(batch, false);
    for (Size i = 0; i < batch.rows; ++i) out.tilt[i] = variance[i] * found[3 * batch.rows + i];
  }

 private:
  std::vector<double> columns(const Batch& batch, bool expected) const {
    std::vector<double> found(4 * batch.rows);
    rows_(batch, expected, found.data());
    return found;
  }

  HostedRows rows_;
};

}  // namespace

FamilyMaker& family_maker(const std::string& name) {
  static std::map<std::string, FamilyMaker> makers;
  return makers[name];
}

std::unique_ptr<Likelihood> hosted_likelihood(HostedRows rows) {
  return std::make_unique<HostedLikelihood>(std::move(rows));
}

}  // namespace basisreg
