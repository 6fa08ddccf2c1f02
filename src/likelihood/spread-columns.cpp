#include "likelihood/spread-columns.h"

#include <utility>

#include "linalg/product.h"

namespace basisreg {
namespace {

class SpreadColumns final : public Likelihood {
 public:
  SpreadColumns(std::unique_ptr<Likelihood> family, const Eigen::Map<const Matrix>& columns)
      : family_(std::move(family)), columns_(columns) {}

  Size predictors() const override { return 2; }
  Size shapes() const override { return family_->shapes() + columns_.cols(); }

  double expand(const Batch& batch, bool expected, double* score, double* weights) const override {
    const Matrix eta = predictors_at(batch, columns_at(batch));
    Batch moved = batch;
    moved.eta = eta.data();
    return family_->expand(moved, expected, score, weights);
  }

  // A derivative in a coefficient is that in the second predictor, times the column.
  void differentiate(const Batch& batch, const double* variance,
                     const RowSlopes& out) const override {
    const Index own = family_->shapes();
    const Index count = columns_.cols();
    const Matrix x = columns_at(batch);
    const Matrix eta = predictors_at(batch, x);
    const Batch moved{batch.rows, batch.row, eta.data(), batch.shapes, batch.response};
    Matrix score(batch.rows, 2);
    Matrix weights(batch.rows, 4);
    Matrix inner = Matrix::Zero(own, own);
    family_->expand(moved, false, score.data(), weights.data());
    family_->differentiate(moved, variance,
                           {out.tilt, out.mixed, out.gains, out.traces, inner.data()});

    const Eigen::Map<const Vector> tilt(out.tilt + batch.rows, batch.rows);
    Eigen::Map<Matrix> mixed(out.mixed, batch.rows, 2 * shapes());
    Matrix bends(batch.rows, shapes());
    for (Index j = 0; j < count; ++j) {
      out.gains[own + j] += 2 * x.col(j).dot(score.col(1));
      out.traces[own + j] += x.col(j).dot(tilt);
      for (Index a = 0; a < 2; ++a)
        mixed.col(2 * (own + j) + a) = x.col(j).cwiseProduct(weights.col(2 + a));
    }
    for (Index s = 0; s < shapes(); ++s) bends.col(s) = 2 * mixed.col(2 * s + 1);
    const Matrix cross = product(view(x).t(), view(bends));
    Eigen::Map<Matrix> curvature(out.curvature, shapes(), shapes());
    curvature.topLeftCorner(own, own) += inner;
    curvature.bottomRows(count) += cross;
    curvature.topRightCorner(own, count) += cross.leftCols(own).transpose();
  }

  double log_dispersion(const double* shapes, double* slopes) const override {
    return family_->log_dispersion(shapes, slopes);
  }

 private:
  Matrix columns_at(const Batch& batch) const {
    Matrix x(batch.rows, columns_.cols());
    for (Index j = 0; j < x.cols(); ++j) {
      for (Index i = 0; i < x.rows(); ++i) x(i, j) = columns_(batch.row[i], j);
    }
    return x;
  }

  Matrix predictors_at(const Batch& batch, const Matrix& x) const {
    Matrix eta = Eigen::Map<const Matrix>(batch.eta, batch.rows, 2);
    const double* coefficients = batch.shapes + family_->shapes();
    for (Index j = 0; j < x.cols(); ++j) eta.col(1) += coefficients[j] * x.col(j);
    return eta;
  }

  std::unique_ptr<Likelihood> family_;
  Eigen::Map<const Matrix> columns_;
};

}  // namespace

std::unique_ptr<Likelihood> with_spread_columns(std::unique_ptr<Likelihood> family,
                                                const Eigen::Map<const Matrix>& columns) {
  return std::make_unique<SpreadColumns>(std::move(family), columns);
}

}  // namespace basisreg
