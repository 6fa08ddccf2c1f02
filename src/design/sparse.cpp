#include "design/sparse.h"

#include <algorithm>
#include <cmath>

#include "design/curve.h"
#include "linalg/runtime.h"
#include "linalg/simd.h"

namespace basisreg {
namespace {

// A row's functions come in strips of four neighbours. A last strip may be filled up with zeros,
// so every table has this much room to spare.
constexpr Index kSpare = 3;

struct Strip {
  Four values;
  Index place;  // Of its first function.
};

Index count_strips(const Part& part) {
  return part.splines.empty() ? count_blocks(part.inputs, 4) : Index{1} << (2 * (part.inputs - 1));
}

// Multiplies the first `count` strips by each of four functions of a further input.
void widen_strips(const Four& values, Index first, Index step, Index count, Strip* strips) {
  for (Index j = 3; j >= 0; --j) {
    for (Index s = 0; s < count; ++s) {
      strips[j * count + s] = {strips[s].values * values[j], strips[s].place + (first + j) * step};
    }
  }
}

// The strips of one level at row i, with `place` counted from its first function.
void own_strips(const Part& part, Index i, Index input, int order, Strip* strips) {
  Index count = 1;
  Index step = 1;
  for (Index j = 0; j < static_cast<Index>(part.splines.size()); ++j) {
    const Spline& spline = part.splines[j];
    double t = 0;
    const Index first = spline.locate(part.x[i + j * part.rows], t);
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
  for (Index j = 0; part.splines.empty() && j < part.inputs; ++j) {
    if (j % 4 == 0) strips[j / 4] = {Four::Zero(), j};
    strips[j / 4].values[j % 4] = part.x[i + j * part.rows];
  }
}

// The strips of all parts for a block of rows, whitened if the rows are serial.
class StripBlock {
 public:
  StripBlock(const std::vector<Part>& parts, const Serial& serial, Index first, Index rows)
      : first_(first), rows_(rows), width_(count(parts, serial)) {
    strips_.resize(width_ * rows);
    Matrix factors(serial.lag == nullptr ? 0 : rows, 2);
    if (serial.lag != nullptr) serial.factors(first, factors);
    Index column = 0;
    Index start = 0;
    for (const Part& part : parts) {
      fill(part, start, column);
      if (serial.lag != nullptr) add_lagged(part, start, column, serial.previous, factors);
      column += count_strips(part) * (serial.lag == nullptr ? 1 : 2);
      start += part.size() * part.levels;
    }
  }

  static Index count(const std::vector<Part>& parts, const Serial& serial) {
    Index width = 0;
    for (const Part& part : parts) width += count_strips(part);
    return serial.lag == nullptr ? width : 2 * width;
  }
  Index width() const { return width_; }
  const Strip* row(Index i) const { return strips_.data() + i * width_; }

 private:
  void place_row(const Part& part, Index start, Index i, Strip* strips) const {
    own_strips(part, i, 0, 0, strips);
    const Index level = part.level == nullptr ? 0 : part.level[i] - 1;
    for (Index s = 0; s < count_strips(part); ++s) {
      strips[s].place += start + level * part.size();
      if (part.multiplier != nullptr) strips[s].values *= part.multiplier[i];
    }
  }

  void fill(const Part& part, Index start, Index column) {
    Strip* strip = strips_.data() + column;
    if (!is_plain_curve(part)) {
      for (Index i = 0; i < rows_; ++i) place_row(part, start, first_ + i, strip + i * width_);
      return;
    }
    const Spline& spline = part.splines[0];
    const Index width = width_;
    const Index rows = rows_;
    const CurvePlaces places(spline, part.x + first_, rows);
    for (Index i = 0; i < rows; ++i, strip += width) {
      strip->values = spline.values(places.intervals[i], places.positions[i]);
      strip->place = start + places.intervals[i];
    }
  }

  void add_lagged(const Part& part, Index start, Index column, const int* previous,
                  const Matrix& factors) {
    const Index count = count_strips(part);
    for (Index i = 0; i < rows_; ++i) {
      Strip* strips = strips_.data() + i * width_ + column;
      const Index before = previous[first_ + i] - 1 - first_;
      if (before >= 0 && before < rows_) {
        std::copy_n(strips_.data() + before * width_ + column, count, strips + count);
      } else {
        place_row(part, start, first_ + before, strips + count);
      }
    }
    for (Index i = 0; i < rows_; ++i) {
      Strip* strips = strips_.data() + i * width_ + column;
      for (Index s = 0; s < count; ++s) {
        Strip& lagged = strips[count + s];
        strips[s].values *= factors(i, 0);
        lagged.values *= -factors(i, 1);
        if (lagged.place != strips[s].place) continue;
        // Neighbours in time mostly meet the same functions, and then one strip holds both.
        strips[s].values += lagged.values;
        lagged.place = -1;
      }
    }
  }

  Index first_;
  Index rows_;
  Index width_;
  std::vector<Strip> strips_;  // A negative place marks one that is not in use.
};

}  // namespace

Index Part::size() const {
  Index size = splines.empty() ? inputs : 1;
  for (const Spline& spline : splines) size *= spline.size();
  return size;
}

Index count_functions(const std::vector<Part>& parts) {
  Index count = 0;
  for (const Part& part : parts) count += part.size() * part.levels;
  return count;
}

void sparse_values(const std::vector<Part>& parts, const Columns& data, const MatrixIn& factors,
                   MatrixOut out) {
  const Index height = factors.rows();
  Matrix padded = Matrix::Zero(height, factors.cols() + kSpare);
  padded.leftCols(factors.cols()) = factors;
  const Index width = StripBlock::count(parts, data.serial);
  const auto flops = static_cast<double>(kBlock * (30 + 2 * height) * (4 * width + data.count()));
  parallel_for(count_blocks(data.rows, kBlock), flops, [&](Index block) {
    const Index first = block * kBlock;
    const Index rows = std::min(kBlock, data.rows - first);
    const StripBlock strips(parts, data.serial, first, rows);
    Matrix dense(rows, data.count());
    data.gather(first, dense);
    Vector sum(height);
    for (Index i = 0; i < rows; ++i) {
      sum.setZero();
      for (Index j = 0; j < dense.cols(); ++j) {
        if (dense(i, j) != 0) kernels().axpy(height, dense(i, j), &padded(0, j), sum.data());
      }
      for (const Strip* strip = strips.row(i); strip != strips.row(i + 1); ++strip) {
        if (strip->place < 0) continue;
        const auto own = padded.middleCols<4>(dense.cols() + strip->place);
        const Four& v = strip->values;
        sum += v[0] * own.col(0) + v[1] * own.col(1) + v[2] * own.col(2) + v[3] * own.col(3);
      }
      out(first + i, 0) = sum[0];
      if (height > 1) out(first + i, 1) = sum.tail(height - 1).squaredNorm();
    }
  });
}

void spline_columns(const Part& part, const MatrixIn& map, Index input, int order, MatrixOut out) {
  constexpr Index kRows = 256;
  const Index count = count_strips(part);
  const auto flops = static_cast<double>(8 * kRows * count * map.cols());
  parallel_for(count_blocks(part.rows, kRows), flops, [&](Index block) {
    const Index first = block * kRows;
    const Index rows = std::min(kRows, part.rows - first);
    std::vector<Strip> strips(count * rows);
    for (Index i = 0; i < rows; ++i) own_strips(part, first + i, input, order, &strips[i * count]);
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

Vector spline_totals(const Part& part) {
  if (is_plain_curve(part)) return curve_totals(part);
  const std::vector<Part> parts{part};
  const auto add = [&](Index first, Index rows, Weighted /*block*/, double* sums) {
    const StripBlock strips(parts, {}, first, rows);
    for (const Strip* strip = strips.row(0); strip != strips.row(rows); ++strip) {
      Eigen::Map<Four>(sums + strip->place) += strip->values;
    }
  };
  return sum_rows({{}, nullptr, part.rows, {}}, part.size(),
                  60.0 * static_cast<double>(count_strips(part)), add);
}

}  // namespace basisreg
