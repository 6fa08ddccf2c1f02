#include "design/run.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "linalg/product.h"
#include "linalg/simd.h"

namespace basisreg {
namespace {

// Entry (j, k) of a tile is at start + j * down + k * across.
struct TilePlace {
  Index start;
  Index down;
  Index across;
};

// From this length on, a call to the vector kernels pays.
constexpr Index kLongStrip = 8;

inline void add_scaled(Index count, double factor, const double* x, double* to, Index step) {
  if (step == 1 && count == 4) {
    Eigen::Map<Four>{to} += factor * Eigen::Map<const Four>(x);
  } else if (step == 1 && count >= kLongStrip) {
    kernels().axpy(count, factor, x, to);
  } else {
    for (Index j = 0; j < count; ++j) to[j * step] += factor * x[j];
  }
}

inline double strided_dot(Index count, const double* x, const double* y, Index step) {
  if (step == 1 && count == 4) return Eigen::Map<const Four>(x).dot(Eigen::Map<const Four>(y));
  if (step == 1 && count >= kLongStrip) return kernels().dot(count, x, y);
  double sum = 0;
  for (Index j = 0; j < count; ++j) sum += x[j] * y[j * step];
  return sum;
}

void scale_rows(const double* multiplier, const Indices& rows, Matrix& values) {
  for (Index i = 0; multiplier != nullptr && i < values.rows(); ++i)
    values.row(i) *= multiplier[rows[i]];
}

}  // namespace

Run::Run(const Rows& rows, const Layout& layout, Index run)
    : data_(&rows),
      layout_(&layout),
      run_(run),
      predictors_(rows.predictors()),
      rows_(rows.lags()),
      sheets_(predictors_) {
  for (Index lag = 0; lag < rows.lags(); ++lag) {
    const Index own = run * rows.lags() + lag;
    if (rows.runs.order.empty()) {
      rows_[lag].resize(rows.runs.size(own));
      std::iota(rows_[lag].begin(), rows_[lag].end(), rows.runs.starts[own]);
    } else {
      const auto first = rows.runs.order.begin() + rows.runs.starts[own];
      rows_[lag].assign(first, first + rows.runs.size(own));
    }
  }
  for (Sheet& sheet : sheets_) sheet.values.resize(size(), 0);
  sparse_ = std::any_of(rows.blocks.begin(), rows.blocks.end(), [](const RowBlock& block) {
    return block.group >= 0 || !block.splines.empty() || block.cells.count > 0;
  });
}

const double* Run::gather(const double* column, Index lag, Vector& room) const {
  const Indices& rows = rows_[lag];
  if (data_->runs.order.empty()) return column + rows[0];
  room.resize(size());
  for (Index i = 0; i < room.size(); ++i) room[i] = column[rows[i]];
  return room.data();
}

Matrix Run::given_columns(const RowBlock& block, Index lag) const {
  Matrix values(size(), block.inputs);
  Vector room;
  if (block.x == nullptr) values.setOnes();
  for (Index j = 0; block.x != nullptr && j < block.inputs; ++j)
    std::copy_n(gather(block.x + j * data_->n, lag, room), size(), &values(0, j));
  if (block.turn.size() > 0) values = product(view(values), view(block.turn), kUpperRight);
  return values;
}

void Run::add(const RowBlock& block, const std::vector<Matrix>* values) {
  for (Index lag = 0; lag < data_->lags(); ++lag) {
    const Indices& rows = rows_[lag];
    Strip strip{block.predictor + lag,
                false,
                std::vector<int>(size(), static_cast<int>(block.first)),
                {},
                {}};
    if (block.group >= 0) {
      const Group& group = data_->groups[block.group];
      strip.node.resize(size());
      for (Index i = 0; i < size(); ++i)
        strip.node[i] = static_cast<int>(group.node) + group.level[rows[i]] - 1;
    }
    if (!block.splines.empty()) {
      add_splines(block, lag, std::move(strip));
      continue;
    }
    if (block.cells.count > 0) {
      add_cells(block, lag, std::move(strip));
      continue;
    }
    const Index own = run_ * data_->lags() + lag;
    Indices columns(block.inputs);
    std::iota(columns.begin(), columns.end(), 0);
    Matrix found = !block.prior        ? given_columns(block, lag)
                   : values != nullptr ? (*values)[own]
                                       : block.basis.pieces[own].values;
    scale_rows(block.multiplier, rows, found);
    add_columns(block, block.prior ? block.basis.pieces[own].columns : columns, std::move(found),
                std::move(strip));
  }
}

void Run::add_cells(const RowBlock& block, Index lag, Strip strip) {
  Vector positions(size());
  std::vector<int> cell(size());
  kernels().locate(size(), gather(block.x, lag, positions), block.cells.origin, block.cells.scale,
                   static_cast<double>(block.cells.count - 1), cell.data(), positions.data());
  strip.values.resize(kOrder, size());
  kernels().line_values(size(), {cell.data(), positions.data(), nullptr}, strip.values.data());
  for (Index i = 0; i < size(); ++i) strip.first[i] += static_cast<int>(kOrder) * cell[i];
  strips_.push_back(std::move(strip));
}

// Each further input makes four strips of each.
void Run::add_splines(const RowBlock& block, Index lag, Strip strip) {
  const auto inputs = static_cast<Index>(block.splines.size());
  const Index n = size();
  std::vector<Strip> strips;
  std::vector<int> first(n);
  Vector positions(n);
  for (Index j = 0, step = 1; j < inputs; step *= block.splines[j++].size()) {
    Matrix values(4, n);
    const Spline& spline = block.splines[j];
    const double* x = gather(block.x + j * data_->n, lag, positions);
    // Two loops let the processor overlap the rows.
    for (Index i = 0; i < n; ++i) first[i] = static_cast<int>(spline.locate(x[i], positions[i]));
    double* to = values.data();
    for (Index i = 0; i < n; ++i)
      Eigen::Map<Four>{to + 4 * i} = spline.values(first[i], positions[i]);
    if (j == 0) {
      Eigen::Map<Eigen::VectorXi>(strip.first.data(), n) +=
          Eigen::Map<Eigen::VectorXi>(first.data(), n);
      for (Index i = 0; block.multiplier != nullptr && i < n; ++i)
        values.col(i) *= block.multiplier[rows_[lag][i]];
      strip.values = std::move(values);
      strips.push_back(std::exchange(strip, {}));
      continue;
    }
    std::vector<Strip> wider;
    for (Index k = 0; k < 4; ++k) {
      for (Strip one : strips) {
        one.values *= values.row(k).asDiagonal();
        for (Index i = 0; i < size(); ++i) one.first[i] += static_cast<int>((first[i] + k) * step);
        wider.push_back(std::move(one));
      }
    }
    strips = std::move(wider);
  }
  std::move(strips.begin(), strips.end(), std::back_inserter(strips_));
}

void Run::add_columns(const RowBlock& block, const Indices& columns, Matrix values, Strip strip) {
  if (columns.empty()) return;
  if (block.group < 0) {
    Sheet& sheet = sheets_[strip.predictor];
    for (const Index j : columns) sheet.columns.push_back(block.first + j);
    if (sheet.values.cols() == 0) return sheet.values.swap(values);
    sheet.values.conservativeResize(Eigen::NoChange, static_cast<Index>(sheet.columns.size()));
    sheet.values.rightCols(values.cols()) = values;
    return;
  }
  strip.values.setZero(columns.back() - columns.front() + 1, size());
  for (Index j = 0; j < values.cols(); ++j)
    strip.values.row(columns[j] - columns.front()) = values.col(j);
  for (int& first : strip.first) first += static_cast<int>(columns.front());
  strips_.push_back(std::move(strip));
}

std::vector<Run::Strip> Run::cut_sheets() const {
  std::vector<Strip> out;
  for (Index k = 0; k < predictors_; ++k) {
    const Sheet& sheet = sheets_[k];
    for (Index first = 0, last = 1; first < sheet.values.cols(); first = last++) {
      while (last < sheet.values.cols() && sheet.columns[last] == sheet.columns[last - 1] + 1)
        ++last;
      // From three on, zeros make up a multiple of four, where the matrix has room for them.
      const Index padded = last - first < 3 ? last - first : (last - first + 3) / 4 * 4;
      const Index length = sheet.columns[first] + padded <= layout_->global ? padded : last - first;
      out.push_back({k,
                     true,
                     std::vector<int>(size(), static_cast<int>(sheet.columns[first])),
                     {},
                     Matrix::Zero(length, size())});
      copy(view(sheet.values.middleCols(first, last - first)).t(),
           out.back().values.topRows(last - first));
    }
  }
  return out;
}

// Global strips come first, and the longest of those, since tiles run down the earlier of two.
void Run::finish() {
  if (!sparse_) return;
  std::vector<Strip> dense = cut_sheets();
  strips_.insert(strips_.begin(), std::make_move_iterator(dense.begin()),
                 std::make_move_iterator(dense.end()));
  std::stable_partition(strips_.begin(), strips_.end(),
                        [](const Strip& strip) { return strip.node.empty(); });
}

Matrix Run::times(const VectorIn& b) const {
  Matrix out = Matrix::Zero(size(), predictors_);
  for (Index k = 0; k < predictors_; ++k) {
    add_product(1, view(sheets_[k].values), view(select_rows(b, sheets_[k].columns)), out.col(k));
  }
  for (const Strip& strip : strips_) {
    if (strip.dense) continue;
    if (strip.suits_kernels()) {
      kernels().strip_dots(size(), strip.strips(), b.data(), &out(0, strip.predictor));
      continue;
    }
    for (Index i = 0; i < size(); ++i) {
      out(i, strip.predictor) +=
          strided_dot(strip.values.rows(), &strip.values(0, i), b.data() + place(strip, i), 1);
    }
  }
  return out;
}

void Run::add_image(Index i, Index predictor, double multiple, const MatrixIn& factors,
                    double* out) const {
  const auto add = [&](const double* values, Index count, Index place) {
    kernels().multiply(factors.rows(), 1, count, multiple,
                       {factors.col(place).data(), 1, factors.outerStride()}, {values, 1, 0}, out,
                       0);
  };
  const Sheet& sheet = sheets_[predictor];
  for (Index j = 0; j < sheet.values.cols(); ++j) add(&sheet.values(i, j), 1, sheet.columns[j]);
  for (const Strip& strip : strips_) {
    if (!strip.dense && strip.predictor == predictor)
      add(&strip.values(0, i), strip.values.rows(), place(strip, i));
  }
}

Index Run::write(SparseRows& to) const {
  const Sheet& sheet = sheets_[0];
  Index width = sheet.values.cols();
  for (const Strip& strip : strips_) width += strip.dense ? 0 : strip.values.rows();
  for (Index i = 0; width <= to.width && i < size(); ++i) {
    SparseRows::Entry* next = to.entries.data() + rows()[i] * to.width;
    for (Index j = 0; j < sheet.values.cols(); ++j)
      *next++ = {sheet.columns[j], sheet.values(i, j)};
    for (const Strip& strip : strips_) {
      for (Index j = 0; !strip.dense && j < strip.values.rows(); ++j)
        *next++ = {place(strip, i) + j, strip.values(j, i)};
    }
  }
  return width;
}

void Run::add_transposed(const MatrixIn& table, double* out) const {
  for (Index k = 0; k < predictors_; ++k) {
    const Sheet& sheet = sheets_[k];
    for (Index j = 0; j < sheet.values.cols(); ++j) {
      out[sheet.columns[j]] += kernels().dot(size(), &sheet.values(0, j), table.col(k).data());
    }
  }
  for (const Strip& strip : strips_) {
    if (strip.dense) continue;
    if (strip.suits_kernels()) {
      kernels().add_strips(size(), strip.strips(), table.col(strip.predictor).data(), out);
      continue;
    }
    for (Index i = 0; i < size(); ++i) {
      add_scaled(strip.values.rows(), table(i, strip.predictor), &strip.values(0, i),
                 out + place(strip, i), 1);
    }
  }
}

template <typename Visit>
void Run::for_tiles(const Strip& a, const Strip& b, const Visit& visit) const {
  const Layout& layout = *layout_;
  const Index n = size();
  const Index g = layout.global;
  // The tile in the panel of `to`'s node.
  const auto in_panel = [&](const Strip& from, const Strip& to, Index i) -> TilePlace {
    const Index node = to.node[i];
    const Index row = from.first[i] + (from.node.empty() ? 0 : layout.row(node, from.node[i]));
    return {layout.offsets[node] + to.first[i] * layout.heights[node] + row, 1,
            layout.heights[node]};
  };
  if (a.node.empty() && b.node.empty()) {
    for (Index i = 0; i < n; ++i) visit(i, TilePlace{a.first[i] + g * b.first[i], 1, g});
    return;
  }
  for (Index i = 0; i < n; ++i) {
    const bool turned = b.node.empty() || (!a.node.empty() && a.node[i] < b.node[i]);
    TilePlace tile = turned ? in_panel(b, a, i) : in_panel(a, b, i);
    if (turned) std::swap(tile.down, tile.across);
    visit(i, tile);
  }
}

void Run::add_gram(const MatrixIn& weights, double* arrow) const {
  Eigen::Map<Matrix> corner(arrow, layout_->global, layout_->global);
  for (Index l = 0; l < predictors_; ++l) {
    for (Index k = 0; k <= l; ++k) {
      Matrix weighted(size(), sheets_[l].values.cols());
      for (Index j = 0; j < weighted.cols(); ++j)
        weighted.col(j) = sheets_[l].values.col(j).cwiseProduct(weights.col(k + predictors_ * l));
      const Matrix own =
          product(view(sheets_[k].values).t(), view(weighted), k == l ? kLowerResult : kFull);
      for (Index j = 0; j < own.cols(); ++j) {
        double* column = &corner(0, sheets_[l].columns[j]);
        for (Index i = k == l ? j : 0; i < own.rows(); ++i) {
          column[sheets_[k].columns[i]] += k == l && i == j ? own(i, j) / 2 : own(i, j);
        }
      }
    }
  }
  Vector halves;
  for (auto b = strips_.begin(); b != strips_.end(); ++b) {
    for (auto a = strips_.begin(); !b->dense && a <= b; ++a) {
      const double* weight = weights.col(a->predictor + predictors_ * b->predictor).data();
      const double share = a == b ? 0.5 : 1;
      const Index down = a->values.rows();
      const Index across = b->values.rows();
      const double* x = a->values.data();
      const double* y = b->values.data();
      // Either triangle will do, so the strip that suits the kernels runs down the tiles.
      if (b->node.empty() && (a->suits_kernels() || b->suits_kernels())) {
        const auto [one, other] = a->suits_kernels() ? std::pair(a, b) : std::pair(b, a);
        if (a == b) halves = share * Eigen::Map<const Vector>(weight, size());
        kernels().add_tiles(size(), one->strips(), other->strips(), a == b ? halves.data() : weight,
                            arrow, layout_->global);
        continue;
      }
      for_tiles(*a, *b, [=](Index i, TilePlace tile) {
        if (down == 1) {
          add_scaled(across, share * weight[i] * x[i], y + across * i, arrow + tile.start,
                     tile.across);
        }
        for (Index k = 0; down > 1 && k < across; ++k) {
          add_scaled(down, share * weight[i] * y[k + across * i], x + down * i,
                     arrow + tile.start + k * tile.across, tile.down);
        }
      });
    }
  }
}

std::vector<Matrix> Run::sheet_images(const double* arrow) const {
  const Eigen::Map<const Matrix> corner(arrow, layout_->global, layout_->global);
  std::vector<Matrix> out;
  for (const Sheet& from : sheets_) {
    for (const Sheet& to : sheets_) {
      Matrix between(from.values.cols(), to.values.cols());
      for (Index j = 0; j < between.cols(); ++j) {
        for (Index i = 0; i < between.rows(); ++i)
          between(i, j) = corner(from.columns[i], to.columns[j]);
      }
      out.push_back(product(view(from.values), view(between)));
    }
  }
  return out;
}

Matrix Run::covariances(const Run& whole, const std::vector<Matrix>& images,
                        const double* arrow) const {
  Matrix out = Matrix::Zero(size(), predictors_ * predictors_);
  for (Index m = 0; m < out.cols(); ++m) {
    const Sheet& own = sheets_[m % predictors_];
    const Indices& all = whole.sheets_[m % predictors_].columns;
    for (Index j = 0; j < own.values.cols(); ++j) {
      const Index place = std::lower_bound(all.begin(), all.end(), own.columns[j]) - all.begin();
      out.col(m) += images[m].col(place).cwiseProduct(own.values.col(j));
    }
  }
  const bool same = &whole == this;
  Vector found(size());
  for (auto b = whole.strips_.begin(); b != whole.strips_.end(); ++b) {
    for (auto a = strips_.begin(); a != (same ? b + 1 : strips_.end()); ++a) {
      if (a->dense && b->dense) continue;
      const Index down = a->values.rows();
      const Index across = b->values.rows();
      const double* x = a->values.data();
      const double* y = b->values.data();
      double* to = found.data();
      if (a->node.empty() && b->node.empty() && (a->suits_kernels() || b->suits_kernels())) {
        const auto [one, other] = a->suits_kernels() ? std::pair(a, b) : std::pair(b, a);
        kernels().tile_forms(size(), one->strips(), other->strips(), arrow, layout_->global, to);
      } else {
        for_tiles(*a, *b, [=](Index i, TilePlace tile) {
          to[i] = 0;
          for (Index k = 0; k < across; ++k) {
            to[i] +=
                y[k + across * i] *
                strided_dot(down, x + down * i, arrow + tile.start + k * tile.across, tile.down);
          }
        });
      }
      out.col(a->predictor + predictors_ * b->predictor) += found;
      if (same && a != b) out.col(b->predictor + predictors_ * a->predictor) += found;
    }
  }
  return out;
}

Matrix Run::root_variances(const MatrixIn& root) const {
  const Sheet& sheet = sheets_[0];
  return product(view(sheet.values), view(select_rows(root, sheet.columns)))
      .rowwise()
      .squaredNorm();
}

double Run::inner_product(const Run& other, Index predictor, const VectorIn& weights) const {
  double sum = weights.dot(
      sheets_[predictor].values.cwiseProduct(other.sheets_[predictor].values).rowwise().sum());
  for (std::size_t s = 0; s < strips_.size(); ++s) {
    if (strips_[s].dense || strips_[s].predictor != predictor) continue;
    sum += weights.dot(strips_[s].values.cwiseProduct(other.strips_[s].values).colwise().sum());
  }
  return sum;
}

}  // namespace basisreg
