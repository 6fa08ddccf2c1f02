#include "linalg/ridge.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/cholesky.h"

namespace basisreg {
namespace {

Matrix spread_rows(const Matrix& a, const Indices& rows, Index count) {
  Matrix out = Matrix::Zero(count, a.cols());
  for (Index j = 0; j < a.cols(); ++j) {
    for (Index i = 0; i < a.rows(); ++i) out(rows[i], j) = a(i, j);
  }
  return out;
}

View upper_factor(const Ridge& ridge) { return view(ridge.qr.packed.topRows(ridge.qr.tau.size())); }

}  // namespace

Ridge factor_ridge(const MatrixIn& x, const VectorIn& penalty, const MatrixIn& y) {
  Indices free;
  Indices penalised;
  for (Index j = 0; j < x.cols(); ++j) (penalty[j] > 0 ? penalised : free).push_back(j);

  Ridge out{};
  out.qr = factor_independent(select_columns(x, free), out.kept);
  for (Index& column : out.kept) column = free[column];
  out.unpenalised = static_cast<Index>(out.kept.size());

  const auto extra = static_cast<Index>(penalised.size());
  if (extra > 0) {
    out.kept.insert(out.kept.end(), penalised.begin(), penalised.end());
    Matrix stacked = Matrix::Zero(x.rows() + extra, out.unpenalised + extra);
    for (Index j = 0; j < stacked.cols(); ++j) stacked.col(j).head(x.rows()) = x.col(out.kept[j]);
    for (Index j = 0; j < extra; ++j) {
      stacked(x.rows() + j, out.unpenalised + j) = std::sqrt(penalty[penalised[j]]);
      out.log_det -= std::log(penalty[penalised[j]]);
    }
    out.qr = factor_qr(std::move(stacked));
  }
  for (Index j = 0; j < out.qr.tau.size(); ++j) {
    out.log_det += 2 * std::log(std::abs(out.qr.packed(j, j)));
  }
  out.rotated = Matrix::Zero(x.rows() + extra, y.cols());
  out.rotated.topRows(y.rows()) = y;
  out.qr.apply_qt(out.rotated);
  return out;
}

Matrix ridge_root(const Ridge& ridge, Index columns) {
  return spread_rows(invert_upper(upper_factor(ridge)), ridge.kept, columns);
}

Matrix ridge_back_solve(const Ridge& ridge, Matrix b, Index columns) {
  const Matrix& r = ridge.qr.packed;
  for (Index j = 0; j < b.cols(); ++j) {
    for (Index i = b.rows() - 1; i >= 0; --i) {
      b(i, j) /= r(i, i);
      b.col(j).head(i) -= b(i, j) * r.col(i).head(i);
    }
  }
  return spread_rows(b, ridge.kept, columns);
}

Matrix ridge_coefficients(const Ridge& ridge, Index columns) {
  return ridge_back_solve(ridge, ridge.rotated.topRows(ridge.qr.tau.size()), columns);
}

Vector ridge_minimum(const Ridge& ridge) {
  return ridge.rotated.bottomRows(ridge.rotated.rows() - ridge.qr.tau.size())
      .colwise()
      .squaredNorm();
}

std::optional<NormalSolution> solve_normal(const MatrixIn& x, const VectorIn& penalty,
                                           const MatrixIn& y) {
  // The greatest variance inflation factor, which is what rounding errors are multiplied by.
  constexpr double kMostInflation = 1e6;
  const Eigen::ArrayXd squares = x.colwise().squaredNorm().transpose() + penalty;
  if ((penalty.array() > 0 && squares > 100 * kMostInflation * penalty.array()).any()) return {};
  Matrix lower = product(view(x).t(), view(x), kLowerResult);
  lower.diagonal() += penalty;
  if (!cholesky(lower)) return {};
  NormalSolution out{Matrix::Zero(x.cols(), y.cols()), invert_upper(view(lower).t()),
                     2 * lower.diagonal().array().log().sum()};
  if (!((squares * out.root.rowwise().squaredNorm().array()).maxCoeff() < kMostInflation))
    return {};
  out.log_det -= (penalty.array() > 0).select(penalty.array(), 1).log().sum();
  // The second round corrects the first from its residuals.
  for (int round = 0; round < 2; ++round) {
    Matrix residual = y;
    add_product(-1, view(x), view(out.coefficients), residual);
    const Matrix slope =
        product(view(x).t(), view(residual)) - penalty.asDiagonal() * out.coefficients;
    add_product(1, view(out.root), view(product(view(out.root).t(), view(slope))),
                out.coefficients);
  }
  return out;
}

}  // namespace basisreg
