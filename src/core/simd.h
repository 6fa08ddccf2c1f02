// The inner loops, compiled once per instruction set and chosen at run time. They work on raw
// pointers because Eigen's ABI depends on the instruction set.
#ifndef BASISREG_CORE_SIMD_H
#define BASISREG_CORE_SIMD_H

#include <cstddef>

namespace basisreg {

using Size = std::ptrdiff_t;

constexpr Size kOrder = 12;            // Chebyshev coefficients of a function within a cell.
constexpr Size kMoments = 2 * kOrder;  // And of a product of two such functions.
constexpr Size kTileColumns = 6;       // Columns of the product's register tile.
constexpr Size kLargestTileRows = 8;

// Where rows lie: the cell, and the position in [-1, 1] within it along one input or two.
struct Located {
  const int* cell;
  const double* position;
  const double* second;
};

// Weights w, and the columns of w * D, `stride` apart.
struct Weighted {
  const double* weights;
  const double* columns;
  Size count;
  Size stride;
};

// A matrix whose entry (i, j) is data[i * down + j * across].
struct Strided {
  const double* data;
  Size down;
  Size across;
};

struct Kernels {
  const char* name;
  Size tile_rows;
  // c += alpha * a * b for packed panels: a is tile_rows by depth, b is depth by kTileColumns.
  void (*tile)(Size depth, double alpha, const double* a, const double* b, double* c, Size stride);
  // c += alpha * a * b with nothing packed. The columns of a and of c are contiguous.
  void (*direct)(Size rows, Size columns, Size depth, double alpha, Strided a, Strided b, double* c,
                 Size stride);
  double (*dot)(Size n, const double* x, const double* y);
  // y += alpha * x
  void (*axpy)(Size n, double alpha, const double* x, double* y);
  // y += (x - center)^2
  void (*add_squares)(Size n, double center, const double* x, double* y);
  // The sum of w * (x - center)^2.
  double (*weighted_squares)(Size n, double center, const double* x, const double* w);
  // x = exp(factor * x). Arguments below -100 give 0, which keeps subnormals out of products.
  void (*exp)(Size n, double factor, double* x);
  // Per cell: kMoments sums of w T_k, then kOrder sums of w D T_k for each column of D.
  void (*line_moments)(Size n, Located x, Weighted data, double* table);
  // For each of some positions, the kMoments values of T_k.
  void (*moment_values)(Size n, const double* position, double* out);
  // Per pair of cells: kOrder^2 sums of w T_j(x) T_k(y).
  void (*pair_moments)(Size n, Located x, Located y, Size x_cells, const double* w, double* table);
  // out += the piecewise polynomial that has kOrder Chebyshev coefficients per cell.
  void (*piecewise)(Size n, Located x, const double* coefficients, double* out);
  void (*piecewise_surface)(Size n, Located x, const double* coefficients, double* out);
  // For each row, the kOrder values of T_k, or their kOrder^2 products along two inputs.
  void (*line_values)(Size n, Located x, double* out);
  void (*surface_values)(Size n, Located x, double* out);
  // The cells, from 0 to `last`, of (x - origin) * scale, and the positions within them.
  void (*locate)(Size n, const double* x, double origin, double scale, double last, int* cell,
                 double* position);
};

const Kernels& portable_kernels();
const Kernels* avx2_kernels();  // Null where the compiler or the processor lacks AVX2 and FMA.
const Kernels& kernels();
void allow_vector_kernels(bool allowed);

}  // namespace basisreg

#endif
