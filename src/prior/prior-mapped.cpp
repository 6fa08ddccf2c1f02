// A covariance matrix seen through a sparse map of the rows.
#include <numeric>
#include <utility>

#include "prior/prior.h"

namespace basisreg {
namespace {

class Mapped final : public Prior {
 public:
  Mapped(Runs runs, std::unique_ptr<Prior> inner, RowMap map)
      : runs_(std::move(runs)), inner_(std::move(inner)), map_(std::move(map)) {}

  Built build(const Request& /*request*/, Basis& /*out*/) override { return Built::kNotLowRank; }
  std::vector<Matrix> differentiate(Index /*j*/, const Basis& /*basis*/) override { return {}; }
  bool has_covariance() const override { return true; }

  void covariance(const Request& request, Matrix& out) override {
    Matrix own;
    inner_->covariance(request, own);
    for (std::size_t j = 0; j < map_.copy.size(); ++j) {
      for (Index i = 0; i < own.rows(); ++i) {
        if (map_.copy[i] != map_.copy[j]) own(i, static_cast<Index>(j)) = 0;
      }
    }
    out = forward(forward(own).transpose());
  }

  CovarianceSlopes covariance_slopes(const Matrix& p, const Vector& a,
                                     const Indices& /*copy*/) override {
    CovarianceSlopes out =
        inner_->covariance_slopes(backward(backward(p).transpose()), backward(a), map_.copy);
    out.directions = forward(out.directions);
    return out;
  }

 private:
  // From the rows in their own order to the mapped ones, run by run; and the transpose of that.
  Matrix forward(const Matrix& x) const {
    Matrix out(x.rows(), x.cols());
    for (Index j = 0; j < x.cols(); ++j) {
      for (Index k = 0; k < x.rows(); ++k) {
        const Index i = runs_.order[k];
        out(k, j) = map_.own[i] * x(i, j) - map_.carried[i] * x(map_.previous[i], j);
      }
    }
    return out;
  }

  Matrix backward(const Matrix& x) const {
    Matrix out = Matrix::Zero(x.rows(), x.cols());
    for (Index j = 0; j < x.cols(); ++j) {
      for (Index k = 0; k < x.rows(); ++k) {
        const Index i = runs_.order[k];
        out(i, j) += map_.own[i] * x(k, j);
        out(map_.previous[i], j) -= map_.carried[i] * x(k, j);
      }
    }
    return out;
  }

  Runs runs_;
  std::unique_ptr<Prior> inner_;
  RowMap map_;
};

}  // namespace

std::unique_ptr<Prior> mapped_process(const Runs& runs, const MatrixIn& x, Shape shape,
                                      RowMap map) {
  Runs plain{Indices(x.rows()), {0, x.rows()}};
  std::iota(plain.order.begin(), plain.order.end(), 0);
  return std::make_unique<Mapped>(runs, process_prior(plain, x, shape, false), std::move(map));
}

}  // namespace basisreg
