// The bodies of the kernels in simd.h. The including file opens an anonymous namespace and defines
// BASISREG_TARGET (function attributes) and kLanes (doubles per register).

using Pack = double __attribute__((vector_size(8 * kLanes)));
using Bits = std::uint64_t __attribute__((vector_size(8 * kLanes)));

#define BASISREG_INLINE BASISREG_TARGET inline __attribute__((always_inline))
#define BASISREG_UNROLL _Pragma("GCC unroll 24")

constexpr Size kOrderPacks = kOrder / kLanes;
constexpr Size kMomentPacks = kMoments / kLanes;

BASISREG_INLINE Pack load(const double* from) {
  Pack value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

BASISREG_INLINE void store(double* to, Pack value) { __builtin_memcpy(to, &value, sizeof value); }

BASISREG_INLINE double total(Pack value) {
  double sum = 0;
  BASISREG_UNROLL
  for (Size k = 0; k < kLanes; ++k) sum += value[k];
  return sum;
}

BASISREG_TARGET void tile(Size depth, double alpha, const double* a, const double* b, double* c,
                          Size stride) {
  Pack top[kTileColumns] = {};
  Pack bottom[kTileColumns] = {};
  for (Size k = 0; k < depth; ++k, a += 2 * kLanes, b += kTileColumns) {
    const Pack upper = load(a);
    const Pack lower = load(a + kLanes);
    BASISREG_UNROLL
    for (Size j = 0; j < kTileColumns; ++j) {
      top[j] += upper * b[j];
      bottom[j] += lower * b[j];
    }
  }
  BASISREG_UNROLL
  for (Size j = 0; j < kTileColumns; ++j, c += stride) {
    store(c, load(c) + alpha * top[j]);
    store(c + kLanes, load(c + kLanes) + alpha * bottom[j]);
  }
}

// A tile of kPacks registers by kColumns. Its first `done` rows were made by the tile above.
template <Size kPacks, Size kColumns>
BASISREG_INLINE void direct_tile(Size depth, double alpha, Strided a, Strided b, double* c,
                                 Size stride, Size done) {
  Pack sums[kColumns][kPacks] = {};
  for (Size k = 0; k < depth; ++k, a.data += a.across, b.data += b.down) {
    Pack column[kPacks];
    BASISREG_UNROLL
    for (Size i = 0; i < kPacks; ++i) column[i] = load(a.data + i * kLanes);
    BASISREG_UNROLL
    for (Size j = 0; j < kColumns; ++j) {
      BASISREG_UNROLL
      for (Size i = 0; i < kPacks; ++i) sums[j][i] += column[i] * b.data[j * b.across];
    }
  }
  Pack scale = Pack{} + alpha;
  for (Size i = 0; i < done; ++i) scale[i] = 0;
  BASISREG_UNROLL
  for (Size j = 0; j < kColumns; ++j, c += stride) {
    BASISREG_UNROLL
    for (Size i = 0; i < kPacks; ++i)
      store(c + i * kLanes, load(c + i * kLanes) + scale * sums[j][i]);
  }
}

template <Size kColumns>
BASISREG_INLINE void direct_strip(Size rows, Size depth, double alpha, Strided a, Strided b,
                                  double* c, Size stride) {
  const auto from = [a](Size i) { return Strided{a.data + i, 1, a.across}; };
  Size i = 0;
  for (; i + 3 * kLanes <= rows; i += 3 * kLanes) {
    direct_tile<3, kColumns>(depth, alpha, from(i), b, c + i, stride, 0);
  }
  if (i + 2 * kLanes <= rows) {
    direct_tile<2, kColumns>(depth, alpha, from(i), b, c + i, stride, 0);
    i += 2 * kLanes;
  }
  for (; i < rows; i += kLanes) {
    const Size first = i + kLanes <= rows ? i : rows - kLanes;
    direct_tile<1, kColumns>(depth, alpha, from(first), b, c + first, stride, i - first);
  }
}

// There must be at least kLanes rows.
BASISREG_TARGET void direct(Size rows, Size columns, Size depth, double alpha, Strided a, Strided b,
                            double* c, Size stride) {
  for (; columns >= 4; columns -= 4, b.data += 4 * b.across, c += 4 * stride) {
    direct_strip<4>(rows, depth, alpha, a, b, c, stride);
  }
  if (columns == 3) direct_strip<3>(rows, depth, alpha, a, b, c, stride);
  if (columns == 2) direct_strip<2>(rows, depth, alpha, a, b, c, stride);
  if (columns == 1) direct_strip<1>(rows, depth, alpha, a, b, c, stride);
}

BASISREG_TARGET double dot(Size n, const double* x, const double* y) {
  Pack sums[4] = {};
  Size i = 0;
  for (; i + 4 * kLanes <= n; i += 4 * kLanes) {
    BASISREG_UNROLL
    for (Size k = 0; k < 4; ++k) sums[k] += load(x + i + k * kLanes) * load(y + i + k * kLanes);
  }
  for (; i + kLanes <= n; i += kLanes) sums[0] += load(x + i) * load(y + i);
  double sum = total((sums[0] + sums[1]) + (sums[2] + sums[3]));
  for (; i < n; ++i) sum += x[i] * y[i];
  return sum;
}

BASISREG_TARGET void axpy(Size n, double alpha, const double* x, double* y) {
  Size i = 0;
  for (; i + kLanes <= n; i += kLanes) store(y + i, load(y + i) + alpha * load(x + i));
  for (; i < n; ++i) y[i] += alpha * x[i];
}

BASISREG_TARGET void add_squares(Size n, double center, const double* x, double* y) {
  Size i = 0;
  for (; i + kLanes <= n; i += kLanes) {
    const Pack gap = load(x + i) - center;
    store(y + i, load(y + i) + gap * gap);
  }
  for (; i < n; ++i) y[i] += (x[i] - center) * (x[i] - center);
}

BASISREG_TARGET double weighted_squares(Size n, double center, const double* x, const double* w) {
  Pack sums = {};
  Size i = 0;
  for (; i + kLanes <= n; i += kLanes) {
    const Pack gap = load(x + i) - center;
    sums += load(w + i) * gap * gap;
  }
  double sum = total(sums);
  for (; i < n; ++i) sum += w[i] * (x[i] - center) * (x[i] - center);
  return sum;
}

// exp(x) = 2^k exp(r) with |r| <= log(2) / 2, and exp(r) by its Taylor series to degree 13.
BASISREG_INLINE Pack exp_pack(Pack x) {
  constexpr double kRounder = 0x1.8p52;  // Adding it leaves the nearest integer in the low bits.
  constexpr double kInverseFactorials[] = {
      1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880, 1.0 / 40320,
      1.0 / 5040,       1.0 / 720,       1.0 / 120,      1.0 / 24,      1.0 / 6,      1.0 / 2};
  const Bits huge = reinterpret_cast<Bits>(x > 700.0);
  const Bits tiny = reinterpret_cast<Bits>(x < -100.0);
  x = reinterpret_cast<Pack>((reinterpret_cast<Bits>(x) & ~(huge | tiny)) |
                             (reinterpret_cast<Bits>(Pack{} + 700.0) & huge));
  const Pack rounded = x * 0x1.71547652b82fep0 + kRounder;
  const Pack k = rounded - kRounder;
  const Pack r = (x - k * 0x1.62e42feep-1) - k * 0x1.a39ef35793c76p-33;
  Pack series = {};
  BASISREG_UNROLL
  for (const double coefficient : kInverseFactorials) series = series * r + coefficient;
  const Pack value = 1.0 + (r + r * r * series);
  const Bits power = (reinterpret_cast<Bits>(rounded) + 1023) << 52;
  return value * reinterpret_cast<Pack>(power & ~tiny);
}

BASISREG_TARGET void exp_all(Size n, double factor, double* x) {
  Size i = 0;
  for (; i + kLanes <= n; i += kLanes) store(x + i, exp_pack(factor * load(x + i)));
  if (i == n) return;
  double rest[kLanes] = {};
  for (Size k = 0; k < n - i; ++k) rest[k] = x[i + k];
  store(rest, exp_pack(factor * load(rest)));
  for (Size k = 0; k < n - i; ++k) x[i + k] = rest[k];
}

// T_0(t), T_1(t), ... a register at a time, by T_{k+L} = 2 T_L T_k - T_{|k-L|} for L lanes.
template <Size kPacks>
BASISREG_INLINE void chebyshev(double t, Pack* out) {
  // Row p holds the coefficients of t^p in T_0, ..., T_3, and in T_L, T_{L-1}, ...
  constexpr double kRising[4][4] = {{1, 0, -1, 0}, {0, 1, 0, -3}, {0, 0, 2, 0}, {0, 0, 0, 4}};
  constexpr double kFalling2[3][4] = {{-1, 0}, {0, 1}, {2, 0}};
  constexpr double kFalling4[5][4] = {
      {1, 0, -1, 0}, {0, -3, 0, 1}, {-8, 0, 2, 0}, {0, 4, 0, 0}, {8, 0, 0, 0}};
  const double(*falling)[4] = kLanes == 2 ? kFalling2 : kFalling4;
  Pack current = load(kRising[kLanes - 1]);
  Pack previous = load(falling[kLanes]) * t + load(falling[kLanes - 1]);
  BASISREG_UNROLL
  for (Size p = kLanes - 2; p >= 0; --p) {
    current = current * t + load(kRising[p]);
    previous = previous * t + load(falling[p]);
  }
  const double step = 2 * previous[0];
  BASISREG_UNROLL
  for (Size k = 0; k < kPacks; ++k) {
    out[k] = current;
    current = step * current - previous;
    previous = out[k];
  }
}

template <Size kPacks>
BASISREG_INLINE void add_scaled(double factor, const Pack* values, double* sums) {
  BASISREG_UNROLL
  for (Size k = 0; k < kPacks; ++k) {
    store(sums + k * kLanes, load(sums + k * kLanes) + factor * values[k]);
  }
}

template <Size kPacks>
BASISREG_INLINE void add_outer(double factor, const Pack* x, const Pack* y, double* sums) {
  double scaled[kPacks * kLanes];
  BASISREG_UNROLL
  for (Size k = 0; k < kPacks; ++k) store(scaled + k * kLanes, factor * y[k]);
  for (Size k = 0; k < kPacks * kLanes; ++k) {
    add_scaled<kPacks>(scaled[k], x, sums + k * kPacks * kLanes);
  }
}

BASISREG_TARGET void line_moments(Size n, Located x, Weighted data, double* table) {
  const Size record = kMoments + kOrder * data.count;
  for (Size i = 0; i < n; ++i) {
    Pack values[kMomentPacks];
    chebyshev<kMomentPacks>(x.position[i], values);
    double* sums = table + record * x.cell[i];
    add_scaled<kMomentPacks>(data.weights[i], values, sums);
    sums += kMoments;
    for (Size j = 0; j < data.count; ++j, sums += kOrder) {
      add_scaled<kOrderPacks>(data.columns[i + j * data.stride], values, sums);
    }
  }
}

BASISREG_TARGET void moment_values(Size n, const double* position, double* out) {
  for (Size i = 0; i < n; ++i) {
    Pack values[kMomentPacks];
    chebyshev<kMomentPacks>(position[i], values);
    BASISREG_UNROLL
    for (Size k = 0; k < kMomentPacks; ++k, out += kLanes) store(out, values[k]);
  }
}

BASISREG_TARGET void pair_moments(Size n, Located x, Located y, Size x_cells, const double* w,
                                  double* table) {
  for (Size i = 0; i < n; ++i) {
    Pack across[kOrderPacks];
    Pack along[kOrderPacks];
    chebyshev<kOrderPacks>(x.position[i], across);
    chebyshev<kOrderPacks>(y.position[i], along);
    add_outer<kOrderPacks>(w[i], across, along,
                           table + kOrder * kOrder * (x.cell[i] + x_cells * y.cell[i]));
  }
}

BASISREG_TARGET void piecewise(Size n, Located x, const double* coefficients, double* out) {
  for (Size i = 0; i < n; ++i) {
    Pack values[kOrderPacks];
    chebyshev<kOrderPacks>(x.position[i], values);
    const double* local = coefficients + kOrder * x.cell[i];
    Pack sums = {};
    BASISREG_UNROLL
    for (Size k = 0; k < kOrderPacks; ++k) sums += values[k] * load(local + k * kLanes);
    out[i] += total(sums);
  }
}

BASISREG_TARGET void piecewise_surface(Size n, Located x, const double* coefficients, double* out) {
  for (Size i = 0; i < n; ++i) {
    Pack across[kOrderPacks];
    Pack along[kOrderPacks];
    chebyshev<kOrderPacks>(x.position[i], across);
    chebyshev<kOrderPacks>(x.second[i], along);
    const double* local = coefficients + kOrder * kOrder * x.cell[i];
    Pack sums[kOrderPacks] = {};
    BASISREG_UNROLL
    for (Size j = 0; j < kOrder; ++j, local += kOrder) {
      BASISREG_UNROLL
      for (Size k = 0; k < kOrderPacks; ++k) {
        sums[k] += along[j / kLanes][j % kLanes] * load(local + k * kLanes);
      }
    }
    Pack sum = {};
    BASISREG_UNROLL
    for (Size k = 0; k < kOrderPacks; ++k) sum += sums[k] * across[k];
    out[i] += total(sum);
  }
}

BASISREG_TARGET void line_values(Size n, Located x, double* out) {
  for (Size i = 0; i < n; ++i) {
    Pack values[kOrderPacks];
    chebyshev<kOrderPacks>(x.position[i], values);
    BASISREG_UNROLL
    for (Size k = 0; k < kOrderPacks; ++k, out += kLanes) store(out, values[k]);
  }
}

BASISREG_TARGET void surface_values(Size n, Located x, double* out) {
  for (Size i = 0; i < n; ++i) {
    Pack across[kOrderPacks];
    Pack along[kOrderPacks];
    chebyshev<kOrderPacks>(x.position[i], across);
    chebyshev<kOrderPacks>(x.second[i], along);
    BASISREG_UNROLL
    for (Size j = 0; j < kOrder; ++j) {
      BASISREG_UNROLL
      for (Size k = 0; k < kOrderPacks; ++k, out += kLanes) {
        store(out, along[j / kLanes][j % kLanes] * across[k]);
      }
    }
  }
}

BASISREG_TARGET void locate(Size n, const double* x, double origin, double scale, double last,
                            int* cell, double* position) {
  using Whole = int __attribute__((vector_size(4 * kLanes)));
  Size i = 0;
  for (; i + kLanes <= n; i += kLanes) {
    const Pack along = (load(x + i) - origin) * scale;
    const Bits above = reinterpret_cast<Bits>(along > last);
    const Bits outside = above | reinterpret_cast<Bits>(along < 0.0);
    const Pack inside = reinterpret_cast<Pack>((reinterpret_cast<Bits>(along) & ~outside) |
                                               (reinterpret_cast<Bits>(Pack{} + last) & above));
    const Whole whole = __builtin_convertvector(inside, Whole);
    __builtin_memcpy(cell + i, &whole, sizeof whole);
    store(position + i, 2.0 * (along - __builtin_convertvector(whole, Pack)) - 1.0);
  }
  for (; i < n; ++i) {
    const double along = (x[i] - origin) * scale;
    cell[i] = static_cast<int>(along > last ? last : along < 0 ? 0 : along);
    position[i] = 2 * (along - cell[i]) - 1;
  }
}

constexpr Kernels make_kernels(const char* name) {
  return {name,        2 * kLanes,        tile,        direct,         dot,           axpy,
          add_squares, weighted_squares,  exp_all,     line_moments,   moment_values, pair_moments,
          piecewise,   piecewise_surface, line_values, surface_values, locate};
}
