#include "piecewise.h"

#include <cmath>
#include <utility>

#include "product.h"
#include "qr.h"
#include "simd.h"

namespace basisreg {

void within_cells(const MatrixIn& map, const MatrixIn& values, MatrixOut out) {
  const Index runs = values.size() / map.cols();
  Eigen::Map<Matrix> flat(out.data(), map.rows(), runs);
  flat.setZero();
  add_product(1, view(map), {values.data(), map.cols(), runs, 1, map.cols()}, flat);
}

Matrix orthonormal_functions(Matrix values, const VectorIn& mass, const MatrixIn& fit,
                             const MatrixOut& out) {
  Eigen::ArrayXd root(values.rows());
  for (Index i = 0; i < root.size(); ++i) root[i] = std::sqrt(mass[i / kOrder] / kOrder);
  values.array().colwise() *= root;
  const Qr qr = factor_qr(std::move(values));
  Matrix functions = qr.thin_q();
  root = (root > 0).select(root.inverse(), 0);
  functions.array().colwise() *= root;
  within_cells(fit, functions, out);
  return qr.r();
}

Matrix piecewise_gram(const MatrixIn& coefficients, const VectorIn& sums) {
  Matrix weighted = Matrix::Zero(coefficients.rows(), coefficients.cols());
  Matrix local(kOrder, kOrder);
  for (Index cell = 0; cell < sums.size() / kMoments; ++cell) {
    const auto own = sums.segment(cell * kMoments, kMoments);
    for (Index k = 0; k < kOrder; ++k) {
      // T_j T_k = (T_{j + k} + T_{|j - k|}) / 2
      for (Index j = 0; j < kOrder; ++j) local(j, k) = (own[j + k] + own[std::abs(j - k)]) / 2;
    }
    add_product(1, view(local), view(coefficients.middleRows(cell * kOrder, kOrder)),
                weighted.middleRows(cell * kOrder, kOrder));
  }
  return product(view(coefficients).t(), view(weighted), kLowerResult)
      .selfadjointView<Eigen::Lower>();
}

}  // namespace basisreg
