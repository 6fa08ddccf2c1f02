#include "linalg/levels.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "linalg/qr.h"
#include "linalg/ridge.h"
#include "linalg/runtime.h"

namespace basisreg {
namespace {

std::vector<Indices> rows_by_level(const LevelRows& rows) {
  std::vector<Indices> out(rows.levels);
  for (Index i = 0; i < rows.local.rows(); ++i) out[rows.level[i] - 1].push_back(i);
  return out;
}

double level_flops(const LevelRows& rows) {
  const auto width = static_cast<double>(rows.local.cols() + rows.rest.cols());
  return 2000 + 4 * width * width * static_cast<double>(rows.local.rows()) /
                    static_cast<double>(rows.levels);
}

// The R of a QR of matrices stacked, a few at a time.
Matrix stacked_triangle(const std::vector<Matrix>& parts, Index columns) {
  const Index enough = std::max<Index>(1024, 8 * columns);
  Matrix r(0, columns);
  for (std::size_t first = 0, last = 0; first < parts.size(); first = last) {
    Index rows = r.rows();
    while (last < parts.size() && rows < enough) rows += parts[last++].rows();
    Matrix stacked(rows, columns);
    rows = r.rows();
    stacked.topRows(rows) = r;
    for (std::size_t k = first; k < last; rows += parts[k++].rows()) {
      stacked.middleRows(rows, parts[k].rows()) = parts[k];
    }
    r = factor_qr(std::move(stacked)).r();
  }
  return r;
}

}  // namespace

Compressed compress_levels(const LevelRows& rows) {
  const std::vector<Indices> members = rows_by_level(rows);
  const Index q = rows.local.cols();
  const Index m = rows.rest.cols();
  std::vector<Matrix> tops(rows.levels);
  std::vector<Matrix> bottoms(rows.levels);
  parallel_for(rows.levels, level_flops(rows), [&](Index level) {
    const Index enough = std::max<Index>(512, 8 * (q + m));
    const Indices& own = members[level];
    const auto count = static_cast<Index>(own.size());
    Matrix r(0, q + m);
    for (Index first = 0; first < count; first += enough) {
      const Indices some(own.begin() + first, own.begin() + std::min(count, first + enough));
      const auto size = static_cast<Index>(some.size());
      Matrix stacked(r.rows() + size, q + m);
      stacked.topRows(r.rows()) = r;
      stacked.bottomLeftCorner(size, q) = select_rows(rows.local, some);
      stacked.bottomRightCorner(size, m) = select_rows(rows.rest, some);
      r = factor_qr(std::move(stacked)).r();
    }
    tops[level] = r.topRows(std::min(q, r.rows()));
    bottoms[level] = r.bottomRightCorner(r.rows() - tops[level].rows(), m);
  });
  const Matrix triangle = stacked_triangle(bottoms, m);
  Compressed out;
  for (Index level = 0; level < rows.levels; ++level) {
    out.level.insert(out.level.end(), tops[level].rows(), level);
  }
  out.level.insert(out.level.end(), triangle.rows(), 0);
  out.local = Matrix::Zero(static_cast<Index>(out.level.size()), q);
  out.rest.resize(out.local.rows(), m);
  Index row = 0;
  for (const Matrix& top : tops) {
    out.local.middleRows(row, top.rows()) = top.leftCols(q);
    out.rest.middleRows(row, top.rows()) = top.rightCols(m);
    row += top.rows();
  }
  out.rest.bottomRows(triangle.rows()) = triangle;
  return out;
}

Eliminated eliminate_levels(const LevelRows& rows, const VectorIn& penalty) {
  const std::vector<Indices> members = rows_by_level(rows);
  const Index q = rows.local.cols();
  Eliminated out;
  out.slopes.resize(q * rows.levels, rows.rest.cols());
  out.root = Matrix::Zero(q * rows.levels, q);
  std::vector<Matrix> remainders(rows.levels);
  std::vector<Ridge> ridges(rows.levels);
  parallel_for(rows.levels, level_flops(rows), [&](Index level) {
    Ridge ridge = factor_ridge(select_rows(rows.local, members[level]), penalty,
                               select_rows(rows.rest, members[level]));
    const Index rank = ridge.qr.tau.size();
    out.slopes.middleRows(level * q, q) = ridge_coefficients(ridge, q);
    out.root.block(level * q, 0, q, rank) = ridge_root(ridge, q);
    remainders[level] = ridge.rotated.bottomRows(ridge.rotated.rows() - rank);
    ridges[level] = {{}, std::move(ridge.kept), {}, ridge.log_det, ridge.unpenalised};
  });
  for (Index level = 0; level < rows.levels; ++level) {
    for (const Index j : ridges[level].kept) out.kept.push_back(level * q + j);
    out.log_det += ridges[level].log_det;
    out.unpenalised += ridges[level].unpenalised;
  }
  out.remainder = stacked_triangle(remainders, rows.rest.cols());
  return out;
}

Matrix local_product(const MatrixIn& local, const int* level,
                     const Eigen::Ref<const Eigen::MatrixXi>& index, const MatrixIn& b) {
  Matrix out = Matrix::Zero(local.rows(), b.cols());
  parallel_for(b.cols(), 8.0 * static_cast<double>(local.size()), [&](Index k) {
    for (Index j = 0; j < local.cols(); ++j) {
      for (Index i = 0; i < local.rows(); ++i) {
        const int row = index(j, level[i] - 1);
        if (row > 0) out(i, k) += local(i, j) * b(row - 1, k);
      }
    }
  });
  return out;
}

}  // namespace basisreg
