#include "linalg/refine.h"

#include <cmath>
#include <vector>

#include "linalg/cholesky.h"
#include "linalg/qr.h"
#include "linalg/runtime.h"

namespace basisreg {
namespace {

// The unevaluated sum high + low: about 32 digits.
struct Wide {
  double high = 0;
  double low = 0;
};

Wide exact_sum(double a, double b) {
  const double sum = a + b;
  const double part = sum - a;
  return {sum, (a - (sum - part)) + (b - part)};
}

Wide operator+(Wide a, Wide b) {
  const Wide sum = exact_sum(a.high, b.high);
  return exact_sum(sum.high, sum.low + (a.low + b.low));
}

Wide operator*(Wide a, Wide b) {
  const double high = std::fma(a.high, b.high, 0);  // Not a * b, which may be fused with a sum.
  return exact_sum(high, std::fma(a.high, b.high, -high) + (a.high * b.low + a.low * b.high));
}

using Wides = std::vector<Wide>;

Wides times(const MatrixIn& x, const MatrixIn& x_low, const Wides& beta) {
  Wides out(x.rows());
  for (Index j = 0; j < x.cols(); ++j) {
    if (beta[j].high == 0) continue;
    for (Index i = 0; i < x.rows(); ++i) out[i] = out[i] + Wide{x(i, j), x_low(i, j)} * beta[j];
  }
  poll();
  return out;
}

Wides widen(const VectorIn& values) {
  Wides out(values.size());
  for (Index i = 0; i < values.size(); ++i) out[i].high = values[i];
  return out;
}

// x * root is orthonormal but for the error in root. Formed exactly, its own QR removes that error.
void refine_root(const MatrixIn& x, const MatrixIn& x_low, const VectorIn& weights, Matrix& root) {
  double condition = 0;
  for (Index j = 0; j < x.cols(); ++j) {
    const Vector row = root.row(j);
    const Vector column = x.col(j).cwiseProduct(weights.cwiseSqrt());
    condition += safe_norm(row.size(), row.data()) * safe_norm(column.size(), column.data());
  }
  if (condition < 1e4 || x.size() * root.cols() > 200000000) return;
  Matrix basis(x.rows(), root.cols());
  for (Index j = 0; j < root.cols(); ++j) {
    const Wides column = times(x, x_low, widen(root.col(j)));
    for (Index i = 0; i < x.rows(); ++i) basis(i, j) = column[i].high * std::sqrt(weights[i]);
  }
  solve_right(view(factor_qr(basis).r()), root);
}

}  // namespace

LeastSquares refine_least_squares(const MatrixIn& x, const MatrixIn& x_low, const VectorIn& y,
                                  const VectorIn& weights, LeastSquares start) {
  refine_root(x, x_low, weights, start.root);
  // beta is kept wide too: rounding it would leave a gradient that hides the remaining error.
  Wides beta = widen(start.coefficients);
  for (int round = 0; round < 4; ++round) {
    Wides residual = times(x, x_low, beta);
    start.rss = 0;
    for (Index i = 0; i < x.rows(); ++i) {
      const Wide error = Wide{y[i], 0} + Wide{-residual[i].high, -residual[i].low};
      residual[i] = error * Wide{weights[i], 0};
      start.rss += error.high * residual[i].high;
    }
    Vector gradient(x.cols());
    for (Index j = 0; j < x.cols(); ++j) {
      Wide sum;
      for (Index i = 0; i < x.rows(); ++i) sum = sum + Wide{x(i, j), x_low(i, j)} * residual[i];
      gradient[j] = sum.high;
    }
    const Matrix half = product(view(start.root).t(), view(gradient));
    const Matrix step = product(view(start.root), view(half));
    for (Index j = 0; j < x.cols(); ++j) beta[j] = beta[j] + Wide{step(j, 0), 0};
  }
  for (Index j = 0; j < x.cols(); ++j) start.coefficients[j] = beta[j].high;
  return start;
}

Vector power_error(const VectorIn& x, int power, const VectorIn& rounded) {
  Vector out(x.size());
  for (Index i = 0; i < x.size(); ++i) {
    Wide value{1, 0};
    for (int p = 0; p < power; ++p) value = value * Wide{x[i], 0};
    out[i] = (value.high - rounded[i]) + value.low;
  }
  return out;
}

}  // namespace basisreg
