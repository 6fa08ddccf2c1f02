#include "linalg/qr.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/product.h"
#include "linalg/simd.h"

namespace basisreg {
namespace {

constexpr Index kPanel = 48;
constexpr Index kLeaf = 12;  // With no more columns than this, reflectors go one at a time.

// Applies a panel's reflectors to b, in their order (Q') or in reverse (Q).
void apply_panel(const MatrixIn& panel, const double* tau, bool forward, MatrixOut b) {
  const Index m = panel.rows();
  const Index count = panel.cols();
  if (count < kLeaf / 2 || b.cols() < kLeaf / 2 || m < 128) {
    for (Index step = 0; step < count; ++step) {
      const Index j = forward ? step : count - 1 - step;
      reflect(panel.col(j).data() + j, tau[j], b.bottomRows(m - j));
    }
    return;
  }
  // The product of the reflectors is I - V T V'.
  Matrix v = panel;
  v.topRows(count).triangularView<Eigen::StrictlyUpper>().setZero();
  v.diagonal().setOnes();
  const Matrix overlap = product(view(v).t(), view(v), kLowerResult);
  Matrix t = Matrix::Zero(count, count);
  for (Index j = 0; j < count; ++j) {
    for (Index k = 0; k < j; ++k)
      t.col(j).head(k + 1) -= tau[j] * overlap(j, k) * t.col(k).head(k + 1);
    t(j, j) = tau[j];
  }
  const Matrix inner = product(view(v).t(), view(b));
  const Matrix mixed = product(forward ? view(t).t() : view(t), view(inner));
  add_product(-1, view(v), view(mixed), b);
}

void factor_in_place(MatrixOut a, double* tau) {
  const Index m = a.rows();
  const Index steps = std::min(m, a.cols());
  const Index panel = a.cols() <= 2 * kLeaf ? 1 : a.cols() <= 2 * kPanel ? kLeaf : kPanel;
  for (Index j = 0; j < steps; j += panel) {
    const Index width = std::min(panel, steps - j);
    auto columns = a.block(j, j, m - j, width);
    if (width == 1) {
      tau[j] = make_reflector(m - j, columns.data());
    } else {
      factor_in_place(columns, tau + j);
    }
    if (j + width < a.cols()) {
      apply_panel(columns, tau + j, true, a.bottomRightCorner(m - j, a.cols() - j - width));
    }
  }
}

// Eliminates r column by column, passing over those with nothing left.
Indices independent_columns(Matrix r) {
  Indices kept;
  for (Index j = 0, rank = 0; j < r.cols() && rank < r.rows(); ++j) {
    const Index live = std::min(j + 1, r.rows()) - rank;
    double* column = &r(rank, j);
    if (!(safe_norm(live, column) > kRankTolerance * safe_norm(r.rows(), &r(0, j)))) continue;
    const double tau = make_reflector(live, column);
    if (j + 1 < r.cols()) reflect(column, tau, r.block(rank, j + 1, live, r.cols() - j - 1));
    kept.push_back(j);
    ++rank;
  }
  return kept;
}

}  // namespace

double safe_norm(Index n, const double* x) {
  const double squares = kernels().dot(n, x, x);
  if (squares > 1e-280 && squares < 1e280) return std::sqrt(squares);
  if (n == 0) return 0;
  const Eigen::Map<const Vector> values(x, n);
  const double largest = values.cwiseAbs().maxCoeff();
  return largest < 1e-300 ? 0 : largest * (values / largest).norm();
}

double make_reflector(Index n, double* x) {
  const double tail = safe_norm(n - 1, x + 1);
  if (tail == 0) return 0;
  const double head = x[0];
  x[0] = -std::copysign(std::hypot(head, tail), head);
  Eigen::Map<Vector>(x + 1, n - 1) *= 1 / (head - x[0]);
  return (x[0] - head) / x[0];
}

void reflect(const double* v, double tau, MatrixOut b) {
  if (tau == 0) return;
  const Kernels& simd = kernels();
  const Index tail = b.rows() - 1;
  for (Index j = 0; j < b.cols(); ++j) {
    double* column = &b(0, j);
    const double step = tau * (column[0] + simd.dot(tail, v + 1, column + 1));
    column[0] -= step;
    simd.axpy(tail, -step, v + 1, column + 1);
  }
}

Matrix Qr::r() const { return packed.topRows(tau.size()).triangularView<Eigen::Upper>(); }

Matrix Qr::thin_q() const {
  const Index m = packed.rows();
  const Index n = tau.size();
  Matrix q = Matrix::Identity(m, n);
  for (Index j = (count_blocks(n, kPanel) - 1) * kPanel; j >= 0; j -= kPanel) {
    apply_panel(packed.block(j, j, m - j, std::min(kPanel, n - j)), &tau[j], false,
                q.bottomRightCorner(m - j, n - j));
  }
  return q;
}

void Qr::apply_qt(MatrixOut b) const {
  const Index m = packed.rows();
  for (Index j = 0; j < tau.size(); j += kPanel) {
    apply_panel(packed.block(j, j, m - j, std::min(kPanel, tau.size() - j)), &tau[j], true,
                b.bottomRows(m - j));
  }
}

Qr factor_qr(Matrix a) {
  Vector tau(std::min(a.rows(), a.cols()));
  factor_in_place(a, tau.data());
  return {std::move(a), std::move(tau)};
}

Qr factor_independent(const MatrixIn& a, Indices& kept) {
  Qr qr = factor_qr(a);
  kept = independent_columns(qr.r());
  return static_cast<Index>(kept.size()) == a.cols() ? qr : factor_qr(select_columns(a, kept));
}

}  // namespace basisreg
