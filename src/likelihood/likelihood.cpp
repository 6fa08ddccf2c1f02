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

class ExpandedLikelihood final : public Likelihood {
 public:
  ExpandedLikelihood(std::unique_ptr<Likelihood> whole, const double* shapes, const double* about,
                     Size rows)
      : whole_(std::move(whole)), shapes_(shapes), about_(about), rows_(rows) {}

  Size predictors() const override { return whole_->predictors(); }
  bool is_quadratic() const override { return true; }

  double expand(const Batch& batch, bool /*expected*/, double* score,
                double* weights) const override {
    const Size n = batch.rows;
    const Size count = predictors();
    std::vector<double> step(n * count);
    std::vector<double> losses(n);
    for (Size m = 0; m < n * count; ++m) step[m] = about_[batch.row[m % n] + m / n * rows_];
    whole_->expand({n, batch.row, step.data(), shapes_, 0, losses.data()}, true, score, weights);
    for (Size m = 0; m < n * count; ++m) step[m] = batch.eta[m] - step[m];
    double sum = 0;
    for (Size i = 0; i < n; ++i) {
      sum += raised_loss(losses[i]);
      for (Size a = 0; a < count; ++a) {
        double image = 0;
        for (Size b = 0; b < count; ++b)
          image += weights[i + n * (a + count * b)] * step[i + n * b];
        sum += step[i + n * a] * (image - 2 * score[i + n * a]);
        score[i + n * a] -= image;
      }
    }
    return sum;
  }

 private:
  std::unique_ptr<Likelihood> whole_;
  const double* shapes_;
  const double* about_;
  Size rows_;
};

}  // namespace

std::unique_ptr<Likelihood> expanded_likelihood(std::unique_ptr<Likelihood> likelihood,
                                                const double* shapes, const double* about,
                                                Size rows) {
  return std::make_unique<ExpandedLikelihood>(std::move(likelihood), shapes, about, rows);
}

FamilyMaker& family_maker(const std::string& name) {
  static std::map<std::string, FamilyMaker> makers;
  return makers[name];
}

std::unique_ptr<Likelihood> hosted_likelihood(HostedRows rows) {
  return std::make_unique<HostedLikelihood>(std::move(rows));
}

}  // namespace basisreg
