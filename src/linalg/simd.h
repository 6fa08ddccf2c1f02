// The inner loops, compiled once per instruction set and chosen at run time. They work on raw
// pointers because Eigen's ABI depends on the instruction set.
#ifndef BASISREG_LINALG_SIMD_H
#define BASISREG_LINALG_SIMD_H

#include <cstddef>

namespace basisreg {

using Size = std::ptrdiff_t;

constexpr Size kOrder = 12;            // Chebyshev coefficients of a function within a cell.
constexpr Size kMoments = 2 * kOrder;  // And of a product of two such functions.
constexpr Size kLeaf = 16;             // The largest triangle that a kernel solves with.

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

struct Extent {
  double lowest;
  double highest;
  bool finite;
};

// In the order of `basis_shapes` on the R side. All but the sigmoid depend on distance alone.
enum class Shape : int { kGaussian = 1, kMatern52, kMatern32, kExponential, kSigmoid };

// The settings of one scale of a field: its log variance, the log width along each input, and with
// several inputs the multiple of the second that is added to the first, both in widths.
constexpr Size scale_settings(Size inputs) { return 1 + inputs + (inputs > 1 ? 1 : 0); }

// One site for each lane of a register, with its neighbours. In the arrays that are not const, each
// entry is as many numbers as there are lanes.
struct Neighbourhoods {
  Size size;  // The neighbours, and last the site itself.
  Size inputs;
  Size scales;
  const Shape* shapes;
  const double* variances;
  double* points;  // In widths: by scale, then site, then input.
  double* nuggets;
  double* work;  // For 1 + 2 * scales triangles.
  // The weights that give the site's standardised innovation; then, with `information`, their
  // derivatives in each setting.
  double* weights;
  double* information;  // Null, or a triangle for Fisher's information.
};

// For each row, `length` values that belong to the columns from its `first` on.
struct Strips {
  const double* values;
  const int* first;
  Size length;
};

struct Kernels {
  const char* name;
  Size lanes;
  Size tile_rows;  // Those of a product that the registers hold. It divides 24.
  // c += alpha * a * b. The columns of a and of c are contiguous.
  void (*multiply)(Size rows, Size columns, Size depth, double alpha, Strided a, Strided b,
                   double* c, Size stride);
  void (*copy)(Size rows, Size columns, Strided from, double* to, Size stride);
  // b = b r^-1, for an upper triangle of n rows.
  void (*solve)(Size rows, Size n, Strided r, double* b, Size stride);
  double (*dot)(Size n, const double* x, const double* y);
  // y += alpha * x
  void (*axpy)(Size n, double alpha, const double* x, double* y);
  // In the next four, the length of a is a multiple of four. This adds each row's a'b to `out`.
  void (*strip_dots)(Size n, Strips a, const double* b, double* out);
  // Adds each row's weight times its a to a vector.
  void (*add_strips)(Size n, Strips a, const double* weights, double* vector);
  // Adds each row's weight times its a b' to a matrix.
  void (*add_tiles)(Size n, Strips a, Strips b, const double* weights, double* matrix, Size stride);
  // For each row, a' matrix b.
  void (*tile_forms)(Size n, Strips a, Strips b, const double* matrix, Size stride, double* out);
  // y += (x - center)^2
  void (*add_squares)(Size n, double center, const double* x, double* y);
  // The squared distances of the n rows of x from a centre, whose inputs are `step` apart.
  void (*distances)(Size n, Size inputs, Strided x, const double* center, Size step, double* out);
  // With g = slopes * (x - x[0])^2: adds g * a[0] to out, and g'a to out[0]. Gives g'p.
  double (*spread_slopes)(Size n, const double* x, const double* slopes, const double* p,
                          const double* a, double* out);
  // x = exp(factor * x). Arguments below -100 give 0, which keeps subnormals out of products.
  void (*exp)(Size n, double factor, double* x);
  // x = log(x), for finite numbers that are not subnormal. At 0 it is finite.
  void (*log)(Size n, double* x);
  // Turns squared distances into k(r) and, unless `slopes` is null, gives -k'(r) / r.
  void (*radial)(Size n, Shape shape, double* values, double* slopes);
  void (*condition)(const Neighbourhoods& sites);
  // out = (x - shift) * factor
  void (*standardise)(Size n, double shift, double factor, const double* x, double* out);
  Extent (*extent)(Size n, const double* x);  // Of at least one value.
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
// These are null where the compiler or the processor lacks the instructions.
const Kernels* avx2_kernels();
const Kernels* avx512_kernels();
const Kernels& kernels();
// Uses the widest kernels that have at most this many lanes. Tests compare them.
void limit_lanes(int lanes);

}  // namespace basisreg

#endif
