#include "linalg/cholesky.h"

#include <algorithm>
#include <cmath>

#include "linalg/runtime.h"
#include "linalg/simd.h"

namespace basisreg {
namespace {

// Recursions split a size where the first part fills whole registers.
Index first_half(Index n) { return 8 * count_blocks(n, 16); }

void invert_into(View r, MatrixOut out) {
  const Index n = r.rows;
  if (n <= kLeaf) {
    out.diagonal().setOnes();
    solve_right(r, out);
    return;
  }
  const Index top = first_half(n);
  const Index rest = n - top;
  invert_into(r.block(0, 0, top, top), out.topLeftCorner(top, top));
  auto corner = out.topRightCorner(top, rest);
  add_product(-1, view(out.topLeftCorner(top, top)), r.block(0, top, top, rest), corner,
              kUpperLeft);
  solve_right(r.block(top, top, rest, rest), corner);
  invert_into(r.block(top, top, rest, rest), out.bottomRightCorner(rest, rest));
}

void solve_strip(View r, MatrixOut b) {
  const Index n = r.rows;
  if (n <= kLeaf) {
    kernels().solve(b.rows(), n, {r.data, r.row_step, r.col_step}, b.data(), b.outerStride());
    return;
  }
  const Index left = first_half(n);
  const Index rest = n - left;
  solve_strip(r.block(0, 0, left, left), b.leftCols(left));
  add_product(-1, view(b.leftCols(left)), r.block(0, left, left, rest), b.rightCols(rest));
  solve_strip(r.block(left, left, rest, rest), b.rightCols(rest));
}

bool factor_lower(MatrixOut a) {
  const Index n = a.rows();
  if (n <= kLeaf) {
    for (Index j = 0; j < n; ++j) {
      double* column = &a(0, j);
      for (Index k = 0; k < j; ++k) {
        const double multiple = a(j, k);
        for (Index i = j; i < n; ++i) column[i] -= multiple * a(i, k);
      }
      if (!(column[j] > 0)) return false;
      const double scale = 1 / std::sqrt(column[j]);
      for (Index i = j; i < n; ++i) column[i] *= scale;
    }
    return true;
  }
  const Index top = first_half(n);
  const Index rest = n - top;
  if (!factor_lower(a.topLeftCorner(top, top))) return false;
  auto below = a.bottomLeftCorner(rest, top);
  solve_right(view(a.topLeftCorner(top, top)).t(), below);
  add_product(-1, view(below), view(below).t(), a.bottomRightCorner(rest, rest), kLowerResult);
  return factor_lower(a.bottomRightCorner(rest, rest));
}

// The largest entry. Among near ties the first wins, so that rounding does not decide.
Index first_largest(const Vector& values) {
  const double enough = values.maxCoeff() * (1 - 1e-9);
  Index i = 0;
  while (i + 1 < values.size() && values[i] < enough) ++i;
  return i;
}

}  // namespace

void solve_right(View r, MatrixOut b) {
  if (b.size() == 0) return;
  const Index strips = b.rows() < 96 ? 1 : 2 * count_blocks(b.rows(), 384);
  const Index height = 8 * count_blocks(b.rows(), 8 * strips);
  parallel_for(count_blocks(b.rows(), height),
               static_cast<double>(height * r.rows * r.rows) / kDenseSpeed, [&](Index strip) {
                 solve_strip(
                     r, b.middleRows(strip * height, std::min(height, b.rows() - strip * height)));
               });
}

void invert_upper(View r, Matrix& out) {
  out.setZero(r.rows, r.rows);
  invert_into(r, out);
}

Matrix invert_upper(View r) {
  Matrix out;
  invert_upper(r, out);
  return out;
}

bool cholesky(MatrixOut a) {
  if (a.size() > 0 && !factor_lower(a)) return false;
  a.triangularView<Eigen::StrictlyUpper>().setZero();
  return true;
}

LowRank pivoted_cholesky(Vector diagonal, const std::function<void(Index, double*)>& column,
                         double tolerance, Index max_rank) {
  const Index n = diagonal.size();
  max_rank = std::min(max_rank, n);
  LowRank out{Matrix(n, std::min<Index>(max_rank, 128)), {}};
  Matrix& factor = out.factor;
  Index rank = 0;
  for (; rank < max_rank; ++rank) {
    const Index pivot = first_largest(diagonal);
    if (!(diagonal[pivot] > tolerance)) break;
    if (rank == factor.cols()) factor.conservativeResize(n, std::min(max_rank, 2 * rank));
    column(pivot, &factor(0, rank));
    const Vector row = factor.row(pivot).head(rank);
    add_product(-1, view(factor.leftCols(rank)), view(row), factor.middleCols(rank, 1));
    const double root = std::sqrt(diagonal[pivot]);
    factor.col(rank) *= 1 / root;
    for (const Index earlier : out.pivots) factor(earlier, rank) = 0;
    factor(pivot, rank) = root;
    diagonal -= factor.col(rank).cwiseAbs2();
    diagonal[pivot] = 0;
    out.pivots.push_back(pivot);
    if (rank % 32 == 31) poll();
  }
  factor.conservativeResize(n, rank);
  return out;
}

}  // namespace basisreg
