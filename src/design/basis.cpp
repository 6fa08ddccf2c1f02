#include "design/basis.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "linalg/product.h"
#include "linalg/runtime.h"
#include "linalg/simd.h"

namespace basisreg {
namespace {

using Array = Eigen::ArrayXd;
using ArrayOut = Eigen::Map<Array>;

constexpr Index kColumnsPerTask = 8;
constexpr double kFlopsPerValue = 60;

void squared_distances(const MatrixIn& x, const MatrixIn& centers, Index j, ArrayOut out) {
  kernels().distances(x.rows(), x.cols(), {x.data(), 1, x.outerStride()}, centers.data() + j,
                      centers.outerStride(), out.data());
}

void sigmoid_column(const MatrixIn& x, const MatrixIn& centers, Index j, ArrayOut out,
                    Array& work) {
  out.setOnes();
  for (Index k = 0; k < x.cols(); ++k) {
    work = x.col(k).array() - centers(j, k);
    kernels().exp(work.size(), 1, work.data());
    out *= work / (1 + work);
  }
}

void for_column_groups(Index rows, Index columns, const std::function<void(Index, Index)>& task) {
  parallel_for(count_blocks(columns, kColumnsPerTask),
               kFlopsPerValue * static_cast<double>(kColumnsPerTask * rows), [&](Index group) {
                 task(group * kColumnsPerTask, std::min(columns, (group + 1) * kColumnsPerTask));
               });
}

}  // namespace

void evaluate_basis(const MatrixIn& x, const MatrixIn& centers, Shape shape, MatrixOut out) {
  if (out.size() == 0) return;
  for_column_groups(x.rows(), centers.rows(), [&](Index first, Index last) {
    Array work;
    for (Index j = first; j < last; ++j) {
      const ArrayOut column(&out(0, j), x.rows());
      if (shape == Shape::kSigmoid) {
        sigmoid_column(x, centers, j, column, work);
      } else {
        squared_distances(x, centers, j, column);
        kernels().radial(x.rows(), shape, &out(0, j), nullptr);
      }
    }
  });
}

void evaluate_slope(const MatrixIn& x, const MatrixIn& centers, Shape shape, MatrixOut out) {
  for_column_groups(x.rows(), centers.rows(), [&](Index first, Index last) {
    Array values(x.rows());
    for (Index j = first; j < last; ++j) {
      squared_distances(x, centers, j, ArrayOut(values.data(), x.rows()));
      kernels().radial(x.rows(), shape, values.data(), &out(0, j));
    }
  });
}

Indices spread_points(const MatrixIn& x, Index count) {
  const Index n = x.rows();
  Array nearest = Array::Constant(n, std::numeric_limits<double>::infinity());
  Array distance(n);
  Indices picked;
  for (Index next = 0; static_cast<Index>(picked.size()) < count;) {
    picked.push_back(next);
    squared_distances(x, x, next, ArrayOut(distance.data(), n));
    nearest = nearest.min(distance);
    const double farthest = nearest.maxCoeff();
    if (farthest == 0) break;
    // Among near ties the first wins, so that rounding does not decide.
    for (next = 0; nearest[next] < farthest * (1 - 1e-9);) ++next;
  }
  return picked;
}

Matrix hidden_units(const MatrixIn& x, const MatrixIn& weights) {
  Matrix units = product(view(x), view(weights));
  kernels().exp(units.size(), 2, units.data());
  return 1 - 2 / (units.array() + 1);
}

Matrix hidden_gradient(const MatrixIn& x, const MatrixIn& units, const MatrixIn& output,
                       const MatrixIn& residual) {
  Matrix back = product(view(residual), view(output).t());
  back.array() *= 2 * (units.array().square() - 1);
  return product(view(x).t(), view(back));
}

}  // namespace basisreg
