#include "design/columns.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <utility>

#include "linalg/product.h"
#include "linalg/qr.h"
#include "linalg/runtime.h"
#include "linalg/simd.h"
#include "linalg/sort.h"

namespace basisreg {
namespace {

constexpr Index kStripeRows = 1 << 17;

void for_each_column(const MatrixIn& x, const std::function<void(Index)>& task) {
  const Index group = std::max<Index>(1, kStripeRows / std::max<Index>(1, x.rows()));
  parallel_for(count_blocks(x.cols(), group), 8.0 * kStripeRows, [&](Index block) {
    for (Index j = block * group; j < std::min(x.cols(), (block + 1) * group); ++j) task(j);
  });
}

Matrix stripe_triangle(const Columns& data, Index first, Index last) {
  const Index block = std::max<Index>(1024, 8 * data.count());
  Matrix r(0, data.count());
  for (; first < last; first += block) {
    const Index rows = std::min(block, last - first);
    Matrix stacked(r.rows() + rows, data.count());
    stacked.topRows(r.rows()) = r;
    data.gather(first, stacked.bottomRows(rows));
    if (data.weights != nullptr) {
      const Vector root = Eigen::Map<const Vector>(data.weights + first, rows).cwiseSqrt();
      stacked.bottomRows(rows).array().colwise() *= root.array();
    }
    r = factor_qr(std::move(stacked)).r();
  }
  return r;
}

// The minimum and maximum of the values in each bin, one bin per column.
Matrix bin_extents(const VectorIn& x, Index bins) {
  const Matrix range = column_ranges(x);
  const double lower = range(0, 0);
  const double span = range(1, 0) - lower;
  const double scale = span > 1e-300 && span < kInfinity ? static_cast<double>(bins - 1) / span : 0;
  const Index stripes = std::min<Index>(4, count_blocks(x.size(), kStripeRows));
  const Index length = count_blocks(x.size(), stripes);
  Matrix extents(2, bins * stripes);
  extents.row(0).setConstant(kInfinity);
  extents.row(1).setConstant(-kInfinity);
  parallel_for(stripes, 20.0 * static_cast<double>(length), [&](Index stripe) {
    double* own = &extents(0, stripe * bins);
    const Index last = std::min(x.size(), (stripe + 1) * length);
    int cells[kBlock];
    double positions[kBlock];
    for (Index first = stripe * length; first < last; first += kBlock) {
      const Index rows = std::min(kBlock, last - first);
      const double* values = x.data() + first;
      kernels().locate(rows, values, scale > 0 ? lower : 0, scale, static_cast<double>(bins - 1),
                       cells, positions);
      for (Index i = 0; i < rows; ++i) {
        double* bin = own + 2 * static_cast<Index>(cells[i]);
        const double value = values[i];
        bin[0] = std::min(bin[0], value);
        bin[1] = std::max(bin[1], value);
      }
    }
  });
  for (Index j = bins; j < extents.cols(); ++j) {
    extents(0, j % bins) = std::min(extents(0, j % bins), extents(0, j));
    extents(1, j % bins) = std::max(extents(1, j % bins), extents(1, j));
  }
  return extents.leftCols(bins);
}

}  // namespace

void Columns::gather(Index first, MatrixOut out) const {
  for (Index j = 0; j < count(); ++j) {
    const Column& column = columns[j];
    if (column.data == nullptr) {
      out.col(j).setOnes();
    } else {
      kernels().standardise(out.rows(), column.shift, column.factor, column.data + first,
                            &out(0, j));
    }
  }
  if (serial.lag == nullptr) return;
  Matrix factors(out.rows(), 2);
  serial.factors(first, factors);
  const int* previous = serial.previous + first;
  for (Index j = 0; j < count(); ++j) {
    const Column column = columns[j];
    for (Index i = 0; i < out.rows(); ++i) {
      const double before = column.data == nullptr
                                ? 1
                                : (column.data[previous[i] - 1] - column.shift) * column.factor;
      out(i, j) = factors(i, 0) * out(i, j) - factors(i, 1) * before;
    }
  }
}

Vector sum_rows(const Columns& data, Index size, double flops_per_row, const AddBlock& add) {
  // A stripe must be worth the zeroing and adding of its table.
  const double worth = flops_per_row * static_cast<double>(data.rows) /
                       std::max(4e6, 100 * static_cast<double>(size));
  const Index stripes = worth < 1 ? 1 : 2 * static_cast<Index>(std::clamp(worth / 16, 1.0, 8.0));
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

double log_sum(const VectorIn& x) {
  const auto add = [&](Index first, Index rows, Weighted /*block*/, double* sum) {
    for (Index i = first; i < first + rows; ++i) *sum += std::log(x[i]);
  };
  return sum_rows({{}, nullptr, x.size(), {}}, 1, 60, add)[0];
}

Matrix triangle(const Columns& data) {
  // Wide blocks get their threads inside the QR.
  const Index length = data.count() > 100 ? std::max<Index>(data.rows, 1) : kStripeRows;
  const Index stripes = count_blocks(data.rows, length);
  const Index height = std::min(data.count(), data.rows);
  Matrix stacked = Matrix::Zero(stripes * height, data.count());
  parallel_for(
      stripes, 10.0 * static_cast<double>(length * data.count() * data.count()), [&](Index stripe) {
        const Matrix r =
            stripe_triangle(data, stripe * length, std::min(data.rows, (stripe + 1) * length));
        stacked.middleRows(stripe * height, r.rows()) = r;
      });
  return stripes == 1 ? stacked : factor_qr(std::move(stacked)).r();
}

Matrix column_ranges(const MatrixIn& x) {
  const Index stripes = std::max<Index>(1, count_blocks(x.rows(), kStripeRows));
  const Index group = std::max<Index>(1, kStripeRows / std::max<Index>(1, x.rows()));
  Matrix lowest = Matrix::Constant(stripes, x.cols(), kInfinity);
  Matrix highest = -lowest;
  Matrix finite = Matrix::Ones(stripes, x.cols());
  parallel_for(stripes * count_blocks(x.cols(), group), 8.0 * kStripeRows, [&](Index task) {
    const Index stripe = task % stripes;
    const Index last = std::min(x.rows(), (stripe + 1) * kStripeRows);
    for (Index j = task / stripes * group; j < std::min(x.cols(), (task / stripes + 1) * group);
         ++j) {
      const Index first = stripe * kStripeRows;
      if (first == last) continue;
      const Extent own = kernels().extent(last - first, x.col(j).data() + first);
      lowest(stripe, j) = own.lowest;
      highest(stripe, j) = own.highest;
      finite(stripe, j) = own.finite ? 1 : 0;
    }
  });
  Matrix out(3, x.cols());
  out.row(0) = lowest.colwise().minCoeff();
  out.row(1) = highest.colwise().maxCoeff();
  out.row(2) = finite.colwise().minCoeff();
  return out;
}

Matrix column_moments(const MatrixIn& x, const VectorIn& weights) {
  const Vector share = weights / weights.sum();
  const Vector root = share.cwiseSqrt();
  Matrix out(2, x.cols());
  for_each_column(x, [&](Index j) {
    // Measured from the first value, a constant column has a deviation of exactly 0.
    Vector spread = x.col(j).array() - x(0, j);
    const double mean = spread.dot(share);
    spread = (spread.array() - mean) * root.array();
    out(0, j) = x(0, j) + mean;
    out(1, j) = safe_norm(spread.size(), spread.data());
  });
  return out;
}

void standardise(const MatrixIn& x, const VectorIn& center, const VectorIn& scale, MatrixOut out) {
  for_each_column(x, [&](Index j) { out.col(j) = (x.col(j).array() - center[j]) / scale[j]; });
}

Matrix standardised_gram(const MatrixIn& x, const VectorIn& center, const VectorIn& scale) {
  constexpr Index kColumns = 256;
  const Index n = x.rows();
  // With many rows, the product has enough work of its own for the threads.
  const Index stripes = n > 600 ? 1 : std::min<Index>(8, count_blocks(x.cols(), 4 * kColumns));
  const Index length = count_blocks(x.cols(), stripes);
  Matrix sums = Matrix::Zero(n, n * stripes);
  parallel_for(stripes, static_cast<double>(n * n * length), [&](Index stripe) {
    Matrix block(n, kColumns);
    const Index last = std::min(x.cols(), (stripe + 1) * length);
    for (Index first = stripe * length; first < last; first += kColumns) {
      const Index count = std::min(kColumns, last - first);
      auto z = block.leftCols(count);
      standardise(x.middleCols(first, count), center.segment(first, count),
                  scale.segment(first, count), z);
      add_product(1, view(z), view(z).t(), sums.middleCols(stripe * n, n), kLowerResult);
    }
  });
  for (Index stripe = 1; stripe < stripes; ++stripe) {
    sums.leftCols(n) += sums.middleCols(stripe * n, n);
  }
  return sums.leftCols(n).selfadjointView<Eigen::Lower>();
}

Vector standardised_cross(const MatrixIn& x, const VectorIn& center, const VectorIn& scale,
                          const VectorIn& v) {
  Vector out(x.cols());
  for_each_column(
      x, [&](Index j) { out[j] = ((x.col(j).array() - center[j]) * v.array()).sum() / scale[j]; });
  return out;
}

Matrix occupied_intervals(const VectorIn& x, Index bins) {
  if (x.size() <= bins) return sorted_distinct(x).replicate(1, 2);
  const Matrix extents = bin_extents(x, bins);
  Indices occupied;
  for (Index j = 0; j < bins; ++j) {
    if (extents(0, j) <= extents(1, j)) occupied.push_back(j);
  }
  return select_columns(extents, occupied).transpose();
}

Matrix tally_intervals(const VectorIn& x, const MatrixIn& intervals, Index bins) {
  const Index count = intervals.rows();
  const Index size = count * bins;
  const Index stripes = std::min<Index>(4, count_blocks(x.size(), kStripeRows));
  const Index length = count_blocks(x.size(), stripes);
  const Vector scale = static_cast<double>(bins) / (intervals.col(1) - intervals.col(0)).array();
  Matrix table = Eigen::Vector3d(kInfinity, -kInfinity, 0).replicate(1, size * stripes);
  parallel_for(stripes, 30.0 * static_cast<double>(length), [&](Index stripe) {
    const double* lower = intervals.col(0).data();
    const double* upper = intervals.col(1).data();
    double* own = &table(0, stripe * size);
    for (Index i = stripe * length; i < std::min(x.size(), (stripe + 1) * length); ++i) {
      const double value = x[i];
      Index k = 0;
      for (Index left = count; left > 1; left -= left / 2) {
        k += lower[k + left / 2] <= value ? left / 2 : 0;
      }
      if (value < lower[k] || value > upper[k]) continue;
      const Index part = std::min(static_cast<Index>((value - lower[k]) * scale[k]), bins - 1);
      double* bin = own + 3 * (k * bins + part);
      bin[0] = std::min(bin[0], value);
      bin[1] = std::max(bin[1], value);
      ++bin[2];
    }
  });
  for (Index j = size; j < table.cols(); ++j) {
    table(0, j % size) = std::min(table(0, j % size), table(0, j));
    table(1, j % size) = std::max(table(1, j % size), table(1, j));
    table(2, j % size) += table(2, j);
  }
  return table.leftCols(size);
}

std::vector<double> occupied_cells(const MatrixIn& intervals, double count, double most) {
  const double origin = intervals(0, 0);
  const double scale = count / (intervals(intervals.rows() - 1, 1) - origin);
  const auto cell = [&](double x) {
    return std::min(static_cast<double>(static_cast<std::int64_t>((x - origin) * scale)),
                    count - 1);
  };
  std::vector<double> out;
  double next = 0;
  for (Index i = 0; i < intervals.rows(); ++i) {
    const double last = cell(intervals(i, 1));
    if (last < next) continue;
    next = std::max(next, cell(intervals(i, 0)));
    if (static_cast<double>(out.size()) + last - next > most) return {};
    while (next <= last) out.push_back(next++);
  }
  return out;
}

Vector sorted_gaps(const MatrixIn& intervals) {
  const Index count = intervals.rows() - 1;
  return sorted(intervals.col(0).tail(count) - intervals.col(1).head(count)).reverse();
}

double covering_width(double span, const VectorIn& gaps, double count) {
  // What is left of the span once gaps are taken out is rounding error below this share of it.
  constexpr double kLeastShare = 1e-12;
  double width = span / count;
  long double skipped = 0;
  for (Index k = 1; k <= gaps.size() && static_cast<double>(k) < count; ++k) {
    skipped += gaps[k - 1];
    const double left = std::max(span - static_cast<double>(skipped), kLeastShare * span);
    width = std::min(width, left / (count - static_cast<double>(k)));
  }
  return width;
}

Index first_not_finite(const VectorIn& x) {
  if (column_ranges(x)(2, 0) != 0) return x.size();
  Index place = 0;
  while (std::isfinite(x[place])) ++place;
  return place;
}

}  // namespace basisreg
