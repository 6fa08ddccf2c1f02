#include "cells.h"

#include <algorithm>
#include <functional>

#include "runtime.h"
#include "simd.h"

namespace basisreg {
namespace {

constexpr Index kBlock = 1024;

// The places of a block of rows along one axis.
class Places {
 public:
  Located find(const Axis& axis, Index first, Index rows) {
    const Index count = axis.cells.size();
    const double* cells = axis.cells.data();
    const double* x = axis.x + first;
    const double origin = axis.origin;
    const double scale = axis.scale;
    const double last = cells[count - 1];
    if (last == static_cast<double>(count - 1)) {  // No cell is missing.
      for (Index i = 0; i < rows; ++i) {
        const double along = (x[i] - origin) * scale;
        cell_[i] = static_cast<int>(std::min(last, std::max(0.0, along)));
        position_[i] = 2 * (along - cell_[i]) - 1;
      }
    } else {
      for (Index i = 0; i < rows; ++i) {
        const double along = (x[i] - origin) * scale;
        Index low = 0;
        for (Index left = count; left > 1; left -= left / 2) {
          low += cells[low + left / 2] <= along ? left / 2 : 0;
        }
        cell_[i] = static_cast<int>(low);
        position_[i] = 2 * (along - cells[low]) - 1;
      }
    }
    if (axis.level != nullptr) {
      for (Index i = 0; i < rows; ++i)
        cell_[i] += static_cast<int>(count) * (axis.level[first + i] - 1);
    }
    return {cell_, position_};
  }

 private:
  int cell_[kBlock] = {};
  double position_[kBlock] = {};
};

using AddBlock = std::function<void(Index first, Index rows, Weighted block, double* table)>;

// Sums a table over all rows. Stripes of rows fill tables of their own, which are added in order.
Vector sum_rows(const Columns& data, Index size, double flops_per_row, const AddBlock& add) {
  const Index stripes =
      std::clamp<Index>(2 * (data.rows / std::max<Index>(20 * size, 65536)), 2, 32);
  const Index length = count_blocks(data.rows, stripes);
  Matrix tables(size, stripes);
  parallel_for(stripes, flops_per_row * static_cast<double>(length), [&](Index stripe) {
    tables.col(stripe).setZero();
    Vector weights = Vector::Ones(kBlock);
    Matrix block(kBlock, data.count());
    const Index last = std::min(data.rows, (stripe + 1) * length);
    for (Index first = stripe * length; first < last; first += kBlock) {
      const Index rows = std::min(kBlock, last - first);
      data.gather(first, block.topRows(rows));
      if (data.weights != nullptr) {
        weights.head(rows) = Eigen::Map<const Vector>(data.weights + first, rows);
        block.topRows(rows).array().colwise() *= weights.head(rows).array();
      }
      add(first, rows, {weights.data(), block.data(), data.count(), kBlock}, &tables(0, stripe));
    }
  });
  for (Index stripe = 1; stripe < stripes; ++stripe) tables.col(0) += tables.col(stripe);
  return tables.col(0);
}

// Lays out as one matrix the blocks that lie `record` apart in a table, cell by cell.
Matrix tile_blocks(const double* table, Index record, Index height, Index width, Index down,
                   Index across) {
  Matrix out(height * down, width * across);
  for (Index cell = 0; cell < down * across; ++cell) {
    out.block(cell % down * height, cell / down * width, height, width) =
        Eigen::Map<const Matrix>(table + cell * record, height, width);
  }
  return out;
}

Matrix pair_sums(const Axis& x, const Axis& y, const Columns& data) {
  constexpr Index kRecord = kOrder * kOrder;
  const Vector table =
      sum_rows({{}, data.weights, data.rows}, kRecord * x.count() * y.count(), 4 * kRecord,
               [&](Index first, Index rows, Weighted block, double* sums) {
                 Places across;
                 Places along;
                 kernels().pair_moments(rows, across.find(x, first, rows),
                                        along.find(y, first, rows), x.count(), block.weights, sums);
               });
  return tile_blocks(table.data(), kRecord, kOrder, kOrder, x.count(), y.count());
}

}  // namespace

CellSums additive_sums(const std::vector<Axis>& axes, const Columns& data) {
  CellSums out;
  const Index record = kMoments + kOrder * data.count();
  for (const Axis& axis : axes) {
    const Vector table =
        sum_rows(data, record * axis.count(), 4.0 * static_cast<double>(record),
                 [&](Index first, Index rows, Weighted block, double* sums) {
                   Places places;
                   kernels().line_moments(rows, places.find(axis, first, rows), block, sums);
                 });
    out.own.push_back(tile_blocks(table.data(), record, kMoments, 1, axis.count(), 1));
    out.data.push_back(
        tile_blocks(table.data() + kMoments, record, kOrder, data.count(), axis.count(), 1));
    for (const Axis* earlier = axes.data(); earlier != &axis; ++earlier) {
      out.pairs.push_back(pair_sums(*earlier, axis, data));
    }
  }
  return out;
}

CellSums surface_sums(const Axis& first, const Axis& second, const Columns& data) {
  const Index down = first.count();
  const Index across = second.count();
  const Index record = kMoments * kMoments + kOrder * kOrder * data.count();
  const Vector table =
      sum_rows(data, record * down * across, 4.0 * static_cast<double>(record),
               [&](Index start, Index rows, Weighted block, double* sums) {
                 Places x;
                 Places y;
                 kernels().surface_moments(rows, x.find(first, start, rows),
                                           y.find(second, start, rows), down, block, sums);
               });
  Matrix with_data(kOrder * down, kOrder * across * data.count());
  for (Index j = 0; j < data.count(); ++j) {
    with_data.middleCols(j * kOrder * across, kOrder * across) =
        tile_blocks(table.data() + kMoments * kMoments + j * kOrder * kOrder, record, kOrder,
                    kOrder, down, across);
  }
  return {{tile_blocks(table.data(), record, kMoments, kMoments, down, across)}, {with_data}, {}};
}

void evaluate_piecewise(const Axis& axis, const MatrixIn& coefficients, MatrixOut out) {
  constexpr Index kStripe = 16 * kBlock;
  parallel_for(count_blocks(out.rows(), kStripe), 100.0 * kStripe, [&](Index stripe) {
    Places places;
    const Index last = std::min(out.rows(), (stripe + 1) * kStripe);
    for (Index first = stripe * kStripe; first < last; first += kBlock) {
      const Index rows = std::min(kBlock, last - first);
      const Located located = places.find(axis, first, rows);
      out.middleRows(first, rows).setZero();
      for (Index j = 0; j < out.cols(); ++j) {
        kernels().piecewise(rows, located, coefficients.col(j).data(), &out(first, j));
      }
    }
  });
}

}  // namespace basisreg
