#include "design/sparse.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "design/run.h"
#include "linalg/product.h"
#include "linalg/runtime.h"

namespace basisreg {
namespace {

// A row's B-splines come in strips of four neighbours.
struct Strip {
  Four values;
  Index place;  // Of its first function.
};

// Multiplies the first `count` strips by each of four functions of a further input.
void widen_strips(const Four& values, Index first, Index step, Index count, Strip* strips) {
  for (Index j = 3; j >= 0; --j) {
    for (Index s = 0; s < count; ++s) {
      strips[j * count + s] = {strips[s].values * values[j], strips[s].place + (first + j) * step};
    }
  }
}

// The strips of a row whose inputs are `stride` apart.
void own_strips(const std::vector<Spline>& splines, const double* x, Index stride, Index input,
                int order, Strip* strips) {
  Index count = 1;
  Index step = 1;
  for (Index j = 0; j < static_cast<Index>(splines.size()); ++j) {
    const Spline& spline = splines[j];
    double t = 0;
    const Index first = spline.locate(x[j * stride], t);
    const Four values =
        order > 0 && j == input ? spline.derivatives(first, t, order) : spline.values(first, t);
    if (j == 0) {
      strips[0] = {values, first};
    } else {
      widen_strips(values, first, step, count, strips);
      count *= 4;
    }
    step *= spline.size();
  }
}

// Roughly what a row costs in plain operations, for each of its blocks.
constexpr double kBlockFlops = 20;

// Puts the rows in runs, and lays out their functions with no links between levels.
std::shared_ptr<const Layout> lay_out_apart(Rows& rows) {
  rows.sort(Matrix(), false);
  return rows.lay_out(
      std::make_shared<Graph>(rows.count_nodes(), std::vector<std::pair<int, int>>()));
}

Run whole_run(const Rows& rows, const Layout& layout, Index number) {
  Run run(rows, layout, number);
  for (const RowBlock& block : rows.blocks) run.add(block);
  return run;
}

}  // namespace

void sparse_values(Rows& rows, const Columns& data, const MatrixIn& factors, MatrixOut out) {
  rows.previous = data.serial.previous;
  const auto layout = lay_out_apart(rows);
  const Index spread = factors.rows() - 1;
  const Index parts = 1 + static_cast<Index>(rows.blocks.size());
  const Vector means = factors.row(0).tail(layout->size());
  const Index length = rows.count_runs() > 0 ? rows.runs.size(0) : 0;
  const double flops =
      kBlockFlops * static_cast<double>(length * parts) * (1 + static_cast<double>(spread) / 8);
  parallel_for(rows.count_runs(), flops, [&](Index number) {
    const Run run = whole_run(rows, *layout, number);
    const Index first = run.rows()[0];
    Matrix multiples = Matrix::Ones(run.size(), rows.lags());
    if (rows.lags() > 1) {
      data.serial.factors(first, multiples);
      multiples.col(1) *= -1;
    }
    Matrix dense(run.size(), data.count());
    data.gather(first, dense);
    Matrix images = product(view(factors.leftCols(data.count())), view(dense).t());
    out.col(0).segment(first, run.size()) =
        images.row(0).transpose() + run.times(means).cwiseProduct(multiples).rowwise().sum();
    const MatrixIn own = factors.bottomRightCorner(spread, layout->size());
    for (Index i = 0; spread > 0 && i < run.size(); ++i) {
      for (Index lag = 0; lag < rows.lags(); ++lag)
        run.add_image(i, lag, multiples(i, lag), own, &images(1, i));
      out(first + i, 1) = images.col(i).tail(spread).squaredNorm();
    }
  });
}

void spline_columns(const RowBlock& block, const MatrixIn& map, Index input, int order,
                    MatrixOut out) {
  constexpr Index kRows = 256;
  const Index count = Index{1} << (2 * (block.inputs - 1));
  const auto flops = static_cast<double>(8 * kRows * count * map.cols());
  parallel_for(count_blocks(out.rows(), kRows), flops, [&](Index number) {
    const Index first = number * kRows;
    const Index rows = std::min(kRows, out.rows() - first);
    std::vector<Strip> strips(count * rows);
    for (Index i = 0; i < rows; ++i)
      own_strips(block.splines, block.x + first + i, out.rows(), input, order, &strips[i * count]);
    for (Index j = 0; j < map.cols(); ++j) {
      const double* column = map.col(j).data();
      const Strip* strip = strips.data();
      for (Index i = 0; i < rows; ++i) {
        Four sum = Four::Zero();
        for (Index s = 0; s < count; ++s, ++strip) {
          sum += strip->values.cwiseProduct(Eigen::Map<const Four>(column + strip->place));
        }
        out(first + i, j) = sum.sum();
      }
    }
  });
}

Vector function_totals(Rows& rows) {
  constexpr Index kStripes = 4;
  const auto layout = lay_out_apart(rows);
  const Index runs = rows.count_runs();
  Matrix sums = Matrix::Zero(layout->size(), kStripes);
  parallel_for(kStripes, kBlockFlops * static_cast<double>(rows.n) / kStripes, [&](Index stripe) {
    for (Index number = runs * stripe / kStripes; number < runs * (stripe + 1) / kStripes;
         ++number) {
      const Run run = whole_run(rows, *layout, number);
      run.add_transposed(Matrix::Ones(run.size(), 1), sums.col(stripe).data());
    }
  });
  return sums.rowwise().sum();
}

}  // namespace basisreg
