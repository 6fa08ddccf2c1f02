// The matrix types that the core shares. Only the bind-* files know about R.
#ifndef BASISREG_LINALG_TYPES_H
#define BASISREG_LINALG_TYPES_H

#include <Eigen/Core>
#include <limits>
#include <vector>

namespace basisreg {

using Index = Eigen::Index;
using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;
using MatrixIn = Eigen::Ref<const Matrix>;
using VectorIn = Eigen::Ref<const Vector>;
using MatrixOut = Eigen::Ref<Matrix>;
using Indices = std::vector<Index>;

inline Index count_blocks(Index size, Index block) { return (size + block - 1) / block; }

inline Matrix select_rows(const MatrixIn& a, const Indices& rows) {
  Matrix out(static_cast<Index>(rows.size()), a.cols());
  for (Index j = 0; j < a.cols(); ++j) {
    for (Index i = 0; i < out.rows(); ++i) out(i, j) = a(rows[i], j);
  }
  return out;
}

inline Matrix select_columns(const MatrixIn& a, const Indices& columns) {
  Matrix out(a.rows(), static_cast<Index>(columns.size()));
  for (Index j = 0; j < out.cols(); ++j) out.col(j) = a.col(columns[j]);
  return out;
}

constexpr double kInfinity = std::numeric_limits<double>::infinity();

}  // namespace basisreg

#endif
