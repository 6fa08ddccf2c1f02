#include "design/sparse.h"

#include <algorithm>
#include <cmath>

#include "design/curve.h"
#include "linalg/cholesky.h"
#include "linalg/product.h"
#include "linalg/runtime.h"
#include "linalg/simd.h"

namespace basisreg {
namespace {

// A row's functions come in strips of four neighbours. A last strip may be filled up with zeros,
// so every table has this much room to spare.
constexpr Index kSpare = 3;

struct Strip {
  Four values;
  Index seen;   // Of its first function, in the view of the row's level,
  Index place;  // and among all.
};

Index count_strips(const Part& part) {
  return part.splines.empty() ? count_blocks(part.inputs, 4) : Index{1} << (2 * (part.inputs - 1));
}

// Multiplies the first `count` strips by each of four functions of a further input.
void widen_strips(const Four& values, Index first, Index step, Index count, Strip* strips) {
  for (Index j = 3; j >= 0; --j) {
    for (Index s = 0; s < count; ++s) {
      strips[j * count + s] = {strips[s].values * values[j], strips[s].seen + (first + j) * step,
                               0};
    }
  }
}

// The strips of one level at row i, with `seen` counted from its first function.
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
      strips[0] = {values, first, 0};
    } else {
      widen_strips(values, first, step, count, strips);
      count *= 4;
    }
    step *= spline.size();
  }
  for (Index j = 0; part.splines.empty() && j < part.inputs; ++j) {
    if (j % 4 == 0) strips[j / 4] = {Four::Zero(), j, 0};
    strips[j / 4].values[j % 4] = part.x[i + j * part.rows];
  }
}

// The strips of all parts for a block of rows, whitened if the rows are serial.
class StripBlock {
 public:
  StripBlock(const std::vector<Part>& parts, const Layout& layout, const Serial& serial,
             Index first, Index rows)
      : layout_(layout), first_(first), rows_(rows), width_(count(parts, serial)) {
    strips_.resize(width_ * rows);
    Matrix factors(serial.lag == nullptr ? 0 : rows, 2);
    if (serial.lag != nullptr) serial.factors(first, factors);
    Index column = 0;
    Index seen = 0;
    for (const Part& part : parts) {
      fill(part, seen, column);
      if (serial.lag != nullptr) add_lagged(part, seen, column, serial.previous, factors);
      column += count_strips(part) * (serial.lag == nullptr ? 1 : 2);
      seen += part.size() * (part.local ? 1 : part.levels);
    }
  }

  static Index count(const std::vector<Part>& parts, const Serial& serial) {
    Index width = 0;
    for (const Part& part : parts) width += count_strips(part);
    return serial.lag == nullptr ? width : 2 * width;
  }
  Index width() const { return width_; }
  const Strip* row(Index i) const { return strips_.data() + i * width_; }

  // out = the rows times a number for each place.
  void multiply(const Vector& multiples, Vector& out) const {
    for (Index i = 0; i < rows_; ++i) {
      Four sum = Four::Zero();
      for (const Strip* strip = row(i); strip != row(i + 1); ++strip) {
        if (strip->place >= 0)
          sum += strip->values.cwiseProduct(multiples.segment<4>(strip->place));
      }
      out[i] = sum.sum();
    }
  }

 private:
  void place_row(const Part& part, Index seen, Index i, Strip* strips) const {
    own_strips(part, i, 0, 0, strips);
    const Index level = part.level == nullptr ? 0 : part.level[i] - 1;
    for (Index s = 0; s < count_strips(part); ++s) {
      strips[s].seen += seen + (part.local ? 0 : level * part.size());
      strips[s].place = layout_.place(level, strips[s].seen);
      if (part.multiplier != nullptr) strips[s].values *= part.multiplier[i];
    }
  }

  void fill(const Part& part, Index seen, Index column) {
    Strip* strip = strips_.data() + column;
    if (!is_plain_curve(part)) {
      for (Index i = 0; i < rows_; ++i) place_row(part, seen, first_ + i, strip + i * width_);
      return;
    }
    const Spline& spline = part.splines[0];
    const Index width = width_;
    const Index rows = rows_;
    const CurvePlaces places(spline, part.x + first_, rows);
    for (Index i = 0; i < rows; ++i, strip += width) {
      strip->values = spline.values(places.intervals[i], places.positions[i]);
      strip->place = strip->seen = seen + places.intervals[i];
    }
  }

  void add_lagged(const Part& part, Index seen, Index column, const int* previous,
                  const Matrix& factors) {
    const Index count = count_strips(part);
    for (Index i = 0; i < rows_; ++i) {
      Strip* strips = strips_.data() + i * width_ + column;
      const Index before = previous[first_ + i] - 1 - first_;
      if (before >= 0 && before < rows_) {
        std::copy_n(strips_.data() + before * width_ + column, count, strips + count);
      } else {
        place_row(part, seen, first_ + before, strips + count);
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

  Layout layout_;
  Index first_;
  Index rows_;
  Index width_;
  std::vector<Strip> strips_;  // A negative place marks one that is not in use.
};

EIGEN_ALWAYS_INLINE void add_tile(const Four& down, const Four& across, double* tile,
                                  Index stride) {
  Eigen::Map<Eigen::Matrix4d, Eigen::Unaligned, Eigen::OuterStride<>>(tile,
                                                                      Eigen::OuterStride<>(stride))
      .noalias() += down * across.transpose();
}

// The rows of one level's projection: [own, shared] has the inner products of its functions.
struct LevelRoot {
  Matrix own;
  Matrix shared;
};

LevelRoot level_root(const Matrix& own, const Matrix& border, double tolerance) {
  const Vector length = own.diagonal().cwiseSqrt();
  const Vector scale = (length.array() > 0).select(length.array().inverse(), 0);
  const Matrix scaled = scale.asDiagonal() * own * scale.asDiagonal();
  const auto column = [&](Index j, double* out) {
    Eigen::Map<Vector>(out, scaled.rows()) = scaled.col(j);
  };
  const LowRank low = pivoted_cholesky(scaled.diagonal(), column, tolerance, scaled.rows());
  LevelRoot out{length.asDiagonal() * low.factor, select_columns(border, low.pivots)};
  solve_right(view(select_columns(out.own.transpose(), low.pivots)), out.shared);
  return out;
}

}  // namespace

Index Part::size() const {
  Index size = splines.empty() ? inputs : 1;
  for (const Spline& spline : splines) size *= spline.size();
  return size;
}

Layout sparse_layout(const std::vector<Part>& parts) {
  Layout layout;
  for (const Part& part : parts) {
    if (part.local) layout.levels = part.levels;
    (part.local ? layout.local : layout.global) += part.size() * (part.local ? 1 : part.levels);
  }
  return layout;
}

SparseSums sparse_sums(const std::vector<Part>& parts, const Columns& data) {
  if (parts.size() == 1 && is_plain_curve(parts[0])) return curve_sums(parts[0], data);
  const Layout layout = sparse_layout(parts);
  const Index height = layout.global + layout.local + kSpare;
  const Index places = layout.size() + kSpare;
  const auto add = [&](Index first, Index rows, Weighted block, double* gram) {
    const StripBlock strips(parts, layout, data.serial, first, rows);
    double* cross = gram + height * places;
    for (Index i = 0; i < rows; ++i) {
      const Strip* row = strips.row(i);
      for (Index b = 0; b < strips.width(); ++b) {
        if (row[b].place < 0) continue;
        const Four values = row[b].values;
        const Four weighted = block.weights[i] * values;
        double* column = gram + height * row[b].place;
        for (Index a = 0; a < b; ++a) {
          if (row[a].place >= 0) add_tile(row[a].values, weighted, column + row[a].seen, height);
        }
        add_tile(values / 2, weighted, column + row[b].seen, height);
        for (Index j = 0; j < block.count; ++j) {
          Eigen::Map<Four>(cross + j * places + row[b].place) +=
              block.columns[i + j * block.stride] * values;
        }
      }
    }
  };
  const Index width = StripBlock::count(parts, data.serial);
  const Vector table =
      sum_rows(data, (height + data.count()) * places,
               static_cast<double>(width * (60 + 30 * width + 8 * data.count())), add);
  const Eigen::Map<const Matrix> gram(table.data(), height, places);
  const Eigen::Map<const Matrix> cross(table.data() + gram.size(), places, data.count());
  return {gram.topLeftCorner(height - kSpare, layout.size()), cross.topRows(layout.size())};
}

Projected project_levels(const Layout& layout, const MatrixIn& gram, const MatrixIn& cross,
                         double tolerance) {
  const Index p = cross.cols();
  const Index g = layout.global;
  const Index q = layout.local;
  Projected out;
  out.gram = Matrix::Identity(p + g, p + g);
  out.gram.bottomLeftCorner(g, p) = cross.topRows(g);
  out.gram.bottomRightCorner(g, g) =
      gram.topLeftCorner(g, g) + gram.topLeftCorner(g, g).transpose();
  out.squares = out.gram.diagonal();

  std::vector<LevelRoot> roots(layout.levels);
  parallel_for(layout.levels, 3000 + static_cast<double>(q * q * (p + g + q)), [&](Index level) {
    const Index first = g + level * q;
    const auto own = gram.block(g, first, q, q);
    Matrix border(p + g, q);
    border << cross.middleRows(first, q).transpose(), gram.block(0, first, g, q);
    roots[level] = level_root(own + own.transpose(), border, tolerance);
  });
  Compressed& rows = out.levels;
  for (Index level = 0; level < layout.levels; ++level) {
    rows.level.insert(rows.level.end(), roots[level].own.cols(), level);
  }
  Matrix shared(p + g, static_cast<Index>(rows.level.size()));
  rows.local.resize(shared.cols(), q);
  Index row = 0;
  for (const LevelRoot& root : roots) {
    rows.local.middleRows(row, root.own.cols()) = root.own.transpose();
    shared.middleCols(row, root.own.cols()) = root.shared;
    row += root.own.cols();
  }
  add_product(-1, view(shared), view(shared).t(), out.gram, kLowerResult);
  out.gram = out.gram.selfadjointView<Eigen::Lower>().toDenseMatrix();
  rows.rest.resize(shared.cols(), shared.rows());
  copy(view(shared).t(), rows.rest);
  return out;
}

Vector bin_sparse_residuals(const std::vector<Part>& parts, const Columns& data,
                            const VectorIn& coefficients, const std::vector<Probe>& probes) {
  const Layout layout = sparse_layout(parts);
  Vector multiples = Vector::Zero(layout.size() + kSpare);
  multiples.head(layout.size()) = coefficients.tail(layout.size());
  Index size = 1;
  for (const Probe& probe : probes) size += probe.size();
  const bool plain = parts.size() == 1 && is_plain_curve(parts[0]) && data.serial.lag == nullptr;
  const Matrix cubics = plain ? curve_cubics(parts[0].splines[0], multiples) : Matrix();
  const auto add = [&](Index first, Index rows, Weighted block, double* sums) {
    Vector residuals(rows);
    if (plain) {
      curve_values(parts[0].splines[0], cubics, parts[0].x + first, residuals);
    } else {
      StripBlock(parts, layout, data.serial, first, rows).multiply(multiples, residuals);
    }
    residuals.array() *= Eigen::Map<const Eigen::ArrayXd>(block.weights, rows);
    for (Index j = 0; j < block.count; ++j) {
      kernels().axpy(rows, coefficients[j], block.columns + j * block.stride, residuals.data());
    }
    *sums++ += residuals.squaredNorm();
    for (const Probe& probe : probes) {
      probe.add(first, rows, block.weights, residuals.data(), nullptr, sums);
      sums += probe.size();
    }
  };
  return sum_rows(data, size, 100.0 * static_cast<double>(parts.size() + probes.size()), add);
}

void sparse_values(const std::vector<Part>& parts, const Columns& data, const MatrixIn& factors,
                   MatrixOut out) {
  const Layout layout = sparse_layout(parts);
  const Index height = factors.rows();
  Matrix padded = Matrix::Zero(height, factors.cols() + kSpare);
  padded.leftCols(factors.cols()) = factors;
  const Index width = StripBlock::count(parts, data.serial);
  const auto flops = static_cast<double>(kBlock * (30 + 2 * height) * (4 * width + data.count()));
  parallel_for(count_blocks(data.rows, kBlock), flops, [&](Index block) {
    const Index first = block * kBlock;
    const Index rows = std::min(kBlock, data.rows - first);
    const StripBlock strips(parts, layout, data.serial, first, rows);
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
          sum += strip->values.cwiseProduct(Eigen::Map<const Four>(column + strip->seen));
        }
        out(first + i, j) = sum.sum();
      }
    }
  });
}

Vector spline_totals(const Part& part) {
  if (is_plain_curve(part)) return curve_totals(part);
  const std::vector<Part> parts{part};
  const Layout layout = sparse_layout(parts);
  const auto add = [&](Index first, Index rows, Weighted /*block*/, double* sums) {
    const StripBlock strips(parts, layout, {}, first, rows);
    for (const Strip* strip = strips.row(0); strip != strips.row(rows); ++strip) {
      Eigen::Map<Four>(sums + strip->place) += strip->values;
    }
  };
  return sum_rows({{}, nullptr, part.rows, {}}, part.size(),
                  60.0 * static_cast<double>(count_strips(part)), add);
}

}  // namespace basisreg
