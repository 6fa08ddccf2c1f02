#include "linalg/product.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "linalg/runtime.h"
#include "linalg/simd.h"

namespace basisreg {
namespace {

constexpr Index kProductBlock = 192;  // Rows and columns of c per task.
constexpr Index kDepth = 192;
constexpr Index kBlockUnit = 24;  // A multiple of both sides of every register tile.
constexpr Index kStrip = 8;       // Columns of b that stay in the first cache while a passes by.

// Packing costs more than it saves when a fits in the first cache, or b has few columns.
constexpr Index kDirectSize = 4096;
constexpr Index kDirectColumns = 16;

Strided strided(View a) { return {a.data, a.row_step, a.col_step}; }

// Room for a packed block of a and a strip of b, on whole cache lines.
double* packing_room() {
  constexpr std::size_t kLine = 64;
  static thread_local std::vector<double> room((kProductBlock + kStrip) * kDepth + kLine);
  void* start = room.data();
  std::size_t bytes = sizeof(double) * room.size();
  return static_cast<double*>(std::align(kLine, bytes - kLine, start, bytes));
}

// The block of c from row `top` and column `left`. Panels of a are copied to lie together.
void add_block(double alpha, View a, View b, MatrixOut c, Index top, Index left,
               unsigned structure) {
  const Kernels& simd = kernels();
  const Index height = simd.tile_rows;
  const bool upper_left = (structure & kUpperLeft) != 0;
  const bool upper_right = (structure & kUpperRight) != 0;
  double* panels = packing_room();
  double* strip = panels + kProductBlock * kDepth;
  const Index end = upper_right ? std::min(a.cols, left + b.cols) : a.cols;
  for (Index k = upper_left ? top : 0; k < end; k += kDepth) {
    const Index depth = std::min(kDepth, end - k);
    for (Index i = 0; i < a.rows; i += height) {
      const Index rows = std::min(height, a.rows - i);
      simd.copy(rows, depth, strided(a.block(i, k, rows, depth)), panels + i * depth, height);
    }
    for (Index j = 0; j < b.cols; j += kStrip) {
      const Index width = std::min(kStrip, b.cols - j);
      View right = b.block(k, j, depth, width);
      if (right.row_step != 1 && a.rows > 2 * height) {
        simd.copy(width, depth, strided(right.t()), strip, kStrip);
        right = {strip, depth, width, kStrip, 1};
      }
      const Index last = upper_right ? std::min(depth, left + j + width - k) : depth;
      const Index above = (structure & kLowerResult) != 0 ? std::max<Index>(left + j - top, 0) : 0;
      for (Index i = above - above % height; i < a.rows; i += height) {
        const Index first = upper_left ? std::max<Index>(top + i - k, 0) : 0;
        if (first >= last) break;
        simd.multiply(std::min(height, a.rows - i), width, last - first, alpha,
                      {panels + i * depth + first * height, 1, height},
                      strided(right.block(first, 0, last - first, width)), &c(i, j),
                      c.outerStride());
      }
    }
  }
}

// False if the product is not of a shape that gains from being left unpacked.
bool add_unpacked(double alpha, View a, View b, MatrixOut c) {
  const Kernels& simd = kernels();
  const bool small = a.rows * a.cols <= kDirectSize && b.cols <= 4 * kProductBlock;
  const auto multiply = [&](View left, View right) {
    simd.multiply(left.rows, right.cols, left.cols, alpha, strided(left), strided(right), c.data(),
                  c.outerStride());
  };
  if (a.row_step == 1) {
    if (!small && b.cols > (a.cols <= 2 * kDirectColumns ? kDirectColumns : 2)) return false;
    // A few columns at a time are few enough for the processor to fetch ahead.
    const Index step = small ? a.cols : kDirectColumns;
    for (Index k = 0; k < a.cols; k += step) {
      const Index depth = std::min(step, a.cols - k);
      multiply(a.block(0, k, a.rows, depth), b.block(k, 0, depth, b.cols));
    }
  } else if (b.cols <= 2 && b.row_step == 1) {
    for (Index i = 0; i < a.rows; ++i) {
      for (Index j = 0; j < b.cols; ++j) {
        c(i, j) += alpha * simd.dot(a.cols, a.data + i * a.row_step, b.data + j * b.col_step);
      }
    }
  } else {
    if (!small) return false;
    alignas(64) double turned[kDirectSize];
    simd.copy(a.rows, a.cols, strided(a), turned, a.rows);
    multiply({turned, a.rows, a.cols, 1, a.rows}, b);
  }
  return true;
}

Index even_block(Index size) {
  return kBlockUnit * count_blocks(size, kBlockUnit * count_blocks(size, kProductBlock));
}

}  // namespace

void add_product(double alpha, View a, View b, MatrixOut c, unsigned structure) {
  if (c.size() == 0 || a.cols == 0) return;
  if (add_unpacked(alpha, a, b, c)) return;
  const Index height = even_block(c.rows());
  const Index width = even_block(c.cols());
  const Index down = count_blocks(c.rows(), height);
  const auto task = [&](Index block) {
    const Index i = block % down * height;
    const Index j = block / down * width;
    const Index rows = std::min(height, c.rows() - i);
    const Index cols = std::min(width, c.cols() - j);
    if ((structure & kLowerResult) != 0 && i + rows <= j) return;
    add_block(alpha, a.block(i, 0, rows, a.cols), b.block(0, j, b.rows, cols),
              c.block(i, j, rows, cols), i, j, structure);
  };
  parallel_for(down * count_blocks(c.cols(), width),
               2.0 * static_cast<double>(height * width * a.cols) / kDenseSpeed, task);
}

Matrix product(View a, View b, unsigned structure) {
  Matrix c = Matrix::Zero(a.rows, b.cols);
  add_product(1, a, b, c, structure);
  return c;
}

void outer_gram(View a, MatrixOut c, unsigned structure) {
  c.setZero();
  add_product(1, a, a.t(), c, structure | kLowerResult);
  mirror_lower(c);
}

void mirror_lower(MatrixOut c) {
  for (Index first = 0; first < c.rows(); first += kStrip) {
    const Index last = std::min(first + kStrip, c.rows());
    for (Index j = first; j < last; ++j) {
      for (Index i = first; i < j; ++i) c(i, j) = c(j, i);
    }
    copy(view(c).block(last, first, c.rows() - last, last - first).t(),
         c.block(first, last, last - first, c.rows() - last));
  }
}

void copy(View from, MatrixOut to) {
  kernels().copy(from.rows, from.cols, strided(from), to.data(), to.outerStride());
}

}  // namespace basisreg
