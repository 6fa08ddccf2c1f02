#include "design/local.h"

#include "linalg/cholesky.h"
#include "linalg/qr.h"
#include "linalg/runtime.h"

namespace basisreg {

Matrix local_linear_weights(const MatrixIn& x, const MatrixIn& at,
                            const Eigen::Ref<const Eigen::MatrixXi>& neighbours,
                            const MatrixIn& closeness) {
  const Index k = neighbours.cols();
  const Index p = x.cols();
  Matrix out(at.rows(), k);
  parallel_for(at.rows(), 2000 + 20.0 * static_cast<double>(k * (p + 1) * (p + 1)), [&](Index i) {
    const Vector root = closeness.row(i).cwiseSqrt();
    Matrix design(k, p + 1);
    design.col(0) = root;
    for (Index j = 0; j < k; ++j) {
      design.row(j).tail(p) = root[j] * (x.row(neighbours(i, j) - 1) - at.row(i));
    }
    // The design is centred on the point, so the value there is the intercept: e_1' R^-1 Q'.
    Indices kept;
    const Qr qr = factor_independent(design, kept);
    Matrix first = Matrix::Identity(1, qr.tau.size());
    solve_right(view(qr.r()), first);
    out.row(i) = product(view(qr.thin_q()), view(first).t()).cwiseProduct(root).transpose();
  });
  return out;
}

}  // namespace basisreg
