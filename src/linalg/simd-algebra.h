// The bodies of the kernels of linear algebra. The including file opens an anonymous namespace and
// defines BASISREG_TARGET (function attributes); Pack and Bits, registers of kLanes numbers;
// kStripColumns, as many as leave three registers each and four more; load_first() and
// store_first(), for the first lanes alone; and transpose_square(), for kSquare rows and columns.

#define BASISREG_INLINE BASISREG_TARGET inline __attribute__((always_inline))
#define BASISREG_UNROLL _Pragma("GCC unroll 24")

BASISREG_INLINE Pack load(const double* from) {
  Pack value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

BASISREG_INLINE void store(double* to, Pack value) { __builtin_memcpy(to, &value, sizeof value); }

BASISREG_INLINE double total(Pack value) {
  double lanes[kLanes];
  store(lanes, value);
  BASISREG_UNROLL
  for (Size half = kLanes / 2; half > 0; half /= 2) {
    BASISREG_UNROLL
    for (Size k = 0; k < half; ++k) lanes[k] += lanes[k + half];
  }
  return lanes[0];
}

// A tile of kPacks registers by kColumns. If it is ragged, its last register has `lanes` rows.
template <Size kPacks, Size kColumns, bool kRagged>
BASISREG_INLINE void multiply_tile(Size depth, double alpha, Strided a, Strided b, double* c,
                                   Size stride, Size lanes) {
  Pack sums[kColumns][kPacks] = {};
  for (Size k = 0; k < depth; ++k, a.data += a.across, b.data += b.down) {
    Pack column[kPacks];
    BASISREG_UNROLL
    for (Size i = 0; i < kPacks; ++i) {
      const double* from = a.data + i * kLanes;
      column[i] = kRagged && i == kPacks - 1 ? load_first(from, lanes) : load(from);
    }
    BASISREG_UNROLL
    for (Size j = 0; j < kColumns; ++j) {
      BASISREG_UNROLL
      for (Size i = 0; i < kPacks; ++i) sums[j][i] += column[i] * b.data[j * b.across];
    }
  }
  // All loads come first, since one that overlaps a partial store has to wait for it.
  BASISREG_UNROLL
  for (Size j = 0; j < kColumns; ++j) {
    BASISREG_UNROLL
    for (Size i = 0; i < kPacks; ++i) {
      const double* from = c + j * stride + i * kLanes;
      sums[j][i] =
          (kRagged && i == kPacks - 1 ? load_first(from, lanes) : load(from)) + alpha * sums[j][i];
    }
  }
  BASISREG_UNROLL
  for (Size j = 0; j < kColumns; ++j, c += stride) {
    BASISREG_UNROLL
    for (Size i = 0; i < kPacks; ++i) {
      if (kRagged && i == kPacks - 1) {
        store_first(c + i * kLanes, sums[j][i], lanes);
      } else {
        store(c + i * kLanes, sums[j][i]);
      }
    }
  }
}

template <Size kColumns>
BASISREG_TARGET void multiply_strips(Size rows, Size columns, Size depth, double alpha, Strided a,
                                     Strided b, double* c, Size stride) {
  for (; columns >= kColumns;
       columns -= kColumns, b.data += kColumns * b.across, c += kColumns * stride) {
    Strided left = a;
    double* to = c;
    Size rest = rows;
    for (; rest >= 3 * kLanes; rest -= 3 * kLanes, left.data += 3 * kLanes, to += 3 * kLanes) {
      multiply_tile<3, kColumns, false>(depth, alpha, left, b, to, stride, kLanes);
    }
    if (rest > 2 * kLanes) {
      multiply_tile<3, kColumns, true>(depth, alpha, left, b, to, stride, rest - 2 * kLanes);
    } else if (rest > kLanes) {
      multiply_tile<2, kColumns, true>(depth, alpha, left, b, to, stride, rest - kLanes);
    } else if (rest > 0) {
      multiply_tile<1, kColumns, true>(depth, alpha, left, b, to, stride, rest);
    }
  }
  if constexpr (kColumns > 1) {
    if (columns > 0) multiply_strips<kColumns / 2>(rows, columns, depth, alpha, a, b, c, stride);
  }
}

BASISREG_TARGET void copy(Size rows, Size columns, Strided from, double* to, Size stride) {
  if (from.down == 1) {
    for (Size j = 0; j < columns; ++j, from.data += from.across, to += stride) {
      Size i = 0;
      for (; i + kLanes <= rows; i += kLanes) store(to + i, load(from.data + i));
      if (i < rows) store_first(to + i, load_first(from.data + i, rows - i), rows - i);
    }
    return;
  }
  if (rows < kSquare || columns < kSquare || from.across != 1) {
    for (Size j = 0; j < columns; ++j) {
      for (Size i = 0; i < rows; ++i)
        to[i + j * stride] = from.data[i * from.down + j * from.across];
    }
    return;
  }
  // The last square along each side overlaps the one before.
  for (Size top = 0; top < rows; top += kSquare) {
    const Size i = top + kSquare <= rows ? top : rows - kSquare;
    for (Size left = 0; left < columns; left += kSquare) {
      const Size j = left + kSquare <= columns ? left : columns - kSquare;
      transpose_square(from.data + i * from.down + j, from.down, to + i + j * stride, stride);
    }
  }
}

template <Size kPacks>
BASISREG_INLINE void solve_tile(Size n, Strided r, const double* scales, double* b, Size stride,
                                Size lanes) {
  Pack solved[kLeaf][kPacks];
  for (Size j = 0; j < n; ++j, b += stride, r.data += r.across) {
    Pack column[kPacks];
    BASISREG_UNROLL
    for (Size i = 0; i < kPacks; ++i) {
      column[i] = kPacks == 1 ? load_first(b, lanes) : load(b + i * kLanes);
    }
    for (Size k = 0; k < j; ++k) {
      BASISREG_UNROLL
      for (Size i = 0; i < kPacks; ++i) column[i] -= solved[k][i] * r.data[k * r.down];
    }
    BASISREG_UNROLL
    for (Size i = 0; i < kPacks; ++i) {
      solved[j][i] = column[i] * scales[j];
      if (kPacks == 1) store_first(b, solved[j][i], lanes);
      if (kPacks > 1) store(b + i * kLanes, solved[j][i]);
    }
  }
}

BASISREG_TARGET void solve(Size rows, Size n, Strided r, double* b, Size stride) {
  double scales[kLeaf];
  for (Size j = 0; j < n; ++j) scales[j] = 1 / r.data[j * (r.down + r.across)];
  for (; rows >= 4 * kLanes; rows -= 4 * kLanes, b += 4 * kLanes) {
    solve_tile<4>(n, r, scales, b, stride, kLanes);
  }
  if (rows >= 2 * kLanes) {
    solve_tile<2>(n, r, scales, b, stride, kLanes);
    rows -= 2 * kLanes;
    b += 2 * kLanes;
  }
  for (; rows > 0; rows -= kLanes, b += kLanes) {
    solve_tile<1>(n, r, scales, b, stride, rows < kLanes ? rows : kLanes);
  }
}

BASISREG_TARGET double dot(Size n, const double* x, const double* y) {
  Pack sums[4] = {};
  Size i = 0;
  for (; i + 4 * kLanes <= n; i += 4 * kLanes) {
    BASISREG_UNROLL
    for (Size k = 0; k < 4; ++k) sums[k] += load(x + i + k * kLanes) * load(y + i + k * kLanes);
  }
  for (; i + kLanes <= n; i += kLanes) sums[0] += load(x + i) * load(y + i);
  if (i < n) sums[1] += load_first(x + i, n - i) * load_first(y + i, n - i);
  return total((sums[0] + sums[1]) + (sums[2] + sums[3]));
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
  if (i < n) store_first(x + i, exp_pack(factor * load_first(x + i, n - i)), n - i);
}

BASISREG_TARGET void standardise(Size n, double shift, double factor, const double* x,
                                 double* out) {
  Size i = 0;
  for (; i + kLanes <= n; i += kLanes) store(out + i, (load(x + i) - shift) * factor);
  for (; i < n; ++i) out[i] = (x[i] - shift) * factor;
}

BASISREG_TARGET Extent extent(Size n, const double* x) {
  Pack lowest[2] = {Pack{} + x[0], Pack{} + x[0]};
  Pack highest[2] = {lowest[0], lowest[0]};
  Pack poison[2] = {};  // 0 * x sums to 0 only if x is finite.
  Size i = 0;
  for (; i + 2 * kLanes <= n; i += 2 * kLanes) {
    BASISREG_UNROLL
    for (Size k = 0; k < 2; ++k) {
      const Pack value = load(x + i + k * kLanes);
      lowest[k] = value < lowest[k] ? value : lowest[k];
      highest[k] = value > highest[k] ? value : highest[k];
      poison[k] += 0.0 * value;
    }
  }
  Extent out{x[0], x[0], total(poison[0] + poison[1]) == 0};
  for (Size k = 0; k < 2 * kLanes; ++k) {
    out.lowest = std::min<double>(out.lowest, lowest[k / kLanes][k % kLanes]);
    out.highest = std::max<double>(out.highest, highest[k / kLanes][k % kLanes]);
  }
  for (; i < n; ++i) {
    out = {std::min(out.lowest, x[i]), std::max(out.highest, x[i]), out.finite && 0 * x[i] == 0};
  }
  return out;
}

using Quad = double __attribute__((vector_size(32), aligned(8), may_alias));

template <Size kAcross>
BASISREG_INLINE void add_tiles_across(Size n, Strips a, Strips b, const double* weights,
                                      double* matrix, Size stride) {
  const Size across = kAcross > 0 ? kAcross : b.length;
  for (Size i = 0; i < n; ++i, a.values += a.length, b.values += across) {
    double* tile = matrix + a.first[i] + stride * b.first[i];
    for (Size j = 0; j < a.length; j += 4) {
      const Quad x = weights[i] * *reinterpret_cast<const Quad*>(a.values + j);
      _Pragma("GCC unroll 4") for (Size k = 0; k < across; ++k) *
          reinterpret_cast<Quad*>(tile + j + k * stride) += x * b.values[k];
    }
  }
}

BASISREG_TARGET void add_tiles(Size n, Strips a, Strips b, const double* weights, double* matrix,
                               Size stride) {
  if (b.length == 4) return add_tiles_across<4>(n, a, b, weights, matrix, stride);
  add_tiles_across<0>(n, a, b, weights, matrix, stride);
}

BASISREG_TARGET void tile_forms(Size n, Strips a, Strips b, const double* matrix, Size stride,
                                double* out) {
  for (Size i = 0; i < n; ++i, a.values += a.length, b.values += b.length) {
    const double* tile = matrix + a.first[i] + stride * b.first[i];
    Quad sum{};
    for (Size j = 0; j < a.length; j += 4) {
      Quad image{};
      _Pragma("GCC unroll 4") for (Size k = 0; k < b.length; ++k) image +=
          *reinterpret_cast<const Quad*>(tile + j + k * stride) * b.values[k];
      sum += image * *reinterpret_cast<const Quad*>(a.values + j);
    }
    out[i] = (sum[0] + sum[1]) + (sum[2] + sum[3]);
  }
}

void set_algebra(const char* name, Kernels& out) {
  out.name = name;
  out.tile_rows = 3 * kLanes;
  out.multiply = multiply_strips<kStripColumns>;
  out.copy = copy;
  out.solve = solve;
  out.dot = dot;
  out.axpy = axpy;
  out.add_tiles = add_tiles;
  out.tile_forms = tile_forms;
  out.add_squares = add_squares;
  out.exp = exp_all;
  out.standardise = standardise;
  out.extent = extent;
}
