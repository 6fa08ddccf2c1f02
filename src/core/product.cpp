#include "product.h"

#include <algorithm>

#include "runtime.h"
#include "simd.h"

namespace basisreg {
namespace {

constexpr Index kBlock = 240;  // Rows and columns of c per task.
constexpr Index kDepth = 256;
constexpr Index kBlockUnit = 24;  // A multiple of both sides of every register tile.

// Copies a into panels of kHeight rows, each stored column by column, padded with zeros.
template <Index kHeight>
void pack(View a, double* out) {
  using Column = Eigen::Matrix<double, kHeight, 1>;
  for (Index first = 0; first < a.rows; first += kHeight) {
    const Index height = std::min(kHeight, a.rows - first);
    const double* from = a.data + first * a.row_step;
    for (Index k = 0; k < a.cols; ++k, out += kHeight, from += a.col_step) {
      if (height < kHeight) {
        for (Index i = 0; i < kHeight; ++i) out[i] = i < height ? from[i * a.row_step] : 0;
      } else if (a.row_step == 1) {
        Eigen::Map<Column>{out} = Eigen::Map<const Column>(from);
      } else {
        Eigen::Map<Column>{out} = Eigen::Map<const Column, 0, Eigen::InnerStride<>>(
            from, Eigen::InnerStride<>(a.row_step));
      }
    }
  }
}

void add_panels(double alpha, Index depth, const double* a, const double* b, MatrixOut c,
                bool lower) {
  const Kernels& simd = kernels();
  for (Index j = 0; j < c.cols(); j += kTileColumns) {
    const Index width = std::min(kTileColumns, c.cols() - j);
    for (Index i = lower ? j - j % simd.tile_rows : 0; i < c.rows(); i += simd.tile_rows) {
      const Index height = std::min(simd.tile_rows, c.rows() - i);
      if (height == simd.tile_rows && width == kTileColumns) {
        simd.tile(depth, alpha, a + i * depth, b + j * depth, &c(i, j), c.outerStride());
      } else {
        Eigen::Matrix<double, kLargestTileRows, kTileColumns> edge;
        edge.setZero();
        simd.tile(depth, alpha, a + i * depth, b + j * depth, edge.data(), kLargestTileRows);
        c.block(i, j, height, width) += edge.topLeftCorner(height, width);
      }
    }
  }
}

void add_block(double alpha, View a, View b, const MatrixOut& c, bool lower) {
  const Index most = std::min(kDepth, a.cols);
  Vector left((a.rows + kLargestTileRows) * most);
  Vector right((b.cols + kTileColumns) * most);
  const auto pack_left =
      kernels().tile_rows == kLargestTileRows ? pack<kLargestTileRows> : pack<kLargestTileRows / 2>;
  for (Index k = 0; k < a.cols; k += kDepth) {
    const Index depth = std::min(kDepth, a.cols - k);
    pack_left(a.block(0, k, a.rows, depth), left.data());
    pack<kTileColumns>(b.block(k, 0, depth, b.cols).t(), right.data());
    add_panels(alpha, depth, left.data(), right.data(), c, lower);
  }
}

// With one or two columns in b, packing a would cost more than the product.
void add_vector_products(double alpha, View a, View b, MatrixOut c) {
  const Kernels& simd = kernels();
  for (Index j = 0; j < b.cols; ++j) {
    if (a.row_step == 1) {
      for (Index k = 0; k < a.cols; ++k) {
        simd.axpy(a.rows, alpha * b(k, j), a.data + k * a.col_step, &c(0, j));
      }
    } else {
      for (Index i = 0; i < a.rows; ++i) {
        c(i, j) += alpha * simd.dot(a.cols, a.data + i * a.row_step, b.data + j * b.col_step);
      }
    }
  }
}

// Packing costs more than it saves when a fits in the first cache, or b has few columns.
constexpr Index kDirectSize = 4096;
constexpr Index kDirectColumns = 16;
constexpr Index kDirectRows = 4;  // The widest register.

// False if the product is not of a shape that gains.
bool add_direct(double alpha, View a, View b, MatrixOut c) {
  const bool small = a.rows * a.cols <= kDirectSize && b.cols <= 4 * kBlock;
  if (a.rows < kDirectRows ||
      !(small || (b.cols <= kDirectColumns && a.cols <= 2 * kDirectColumns))) {
    return false;
  }
  const auto multiply = [&](Strided left) {
    kernels().direct(a.rows, b.cols, a.cols, alpha, left, {b.data, b.row_step, b.col_step},
                     c.data(), c.outerStride());
  };
  if (a.row_step == 1) {
    multiply({a.data, 1, a.col_step});
    return true;
  }
  if (!small || b.cols <= 2) return false;
  double turned[kDirectSize];
  for (Index i = 0; i < a.rows; ++i) {
    for (Index k = 0; k < a.cols; ++k) turned[i + k * a.rows] = a(i, k);
  }
  multiply({turned, 1, a.rows});
  return true;
}

Index even_block(Index size) {
  return kBlockUnit * count_blocks(size, kBlockUnit * count_blocks(size, kBlock));
}

}  // namespace

void add_product(double alpha, View a, View b, MatrixOut c, unsigned structure) {
  if (c.size() == 0 || a.cols == 0) return;
  if (add_direct(alpha, a, b, c)) return;
  if (b.cols <= 2 && b.row_step == 1) {
    add_vector_products(alpha, a, b, c);
    return;
  }
  const Index height = even_block(c.rows());
  const Index width = even_block(c.cols());
  const Index down = count_blocks(c.rows(), height);
  const bool lower = (structure & kLowerResult) != 0;
  const auto task = [&](Index block) {
    const Index i = block % down * height;
    const Index j = block / down * width;
    if (lower && i < j) return;
    const Index rows = std::min(height, c.rows() - i);
    const Index cols = std::min(width, c.cols() - j);
    const Index first = (structure & kUpperLeft) != 0 ? i : 0;
    const Index last = (structure & kUpperRight) != 0 ? std::min(a.cols, j + cols) : a.cols;
    if (first >= last) return;
    add_block(alpha, a.block(i, first, rows, last - first), b.block(first, j, last - first, cols),
              c.block(i, j, rows, cols), lower && i == j);
  };
  parallel_for(down * count_blocks(c.cols(), width),
               2.0 * static_cast<double>(height * width * a.cols), task);
}

Matrix product(View a, View b, unsigned structure) {
  Matrix c = Matrix::Zero(a.rows, b.cols);
  add_product(1, a, b, c, structure);
  return c;
}

void outer_gram(View a, MatrixOut c, unsigned structure) {
  c.setZero();
  add_product(1, a, a.t(), c, structure | kLowerResult);
  constexpr Index kStrip = 16;  // Mirrored in strips, to use whole cache lines.
  for (Index first = 0; first < c.rows(); first += kStrip) {
    for (Index j = first + 1; j < c.cols(); ++j) {
      for (Index i = first; i < std::min(j, first + kStrip); ++i) c(i, j) = c(j, i);
    }
  }
}

}  // namespace basisreg
