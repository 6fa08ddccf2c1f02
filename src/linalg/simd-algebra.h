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

// log(2^k m) = k log(2) + 2 atanh((m - 1) / (m + 1)), with m within a factor of sqrt(2) of 1.
BASISREG_INLINE Pack log_pack(Pack x) {
  constexpr std::uint64_t kOne = 0x3FF0000000000000;
  constexpr std::uint64_t kRootHalf = 0x3FE6A09E667F3BCD;
  const Bits power = (reinterpret_cast<Bits>(x) + (kOne - kRootHalf)) >> 52;
  const Pack m = reinterpret_cast<Pack>(reinterpret_cast<Bits>(x) - (power << 52) + kOne);
  const Pack k = reinterpret_cast<Pack>(power | reinterpret_cast<Bits>(Pack{} + 0x1p52));
  const Pack s = (m - 1.0) / (m + 1.0);
  Pack series = {};
  BASISREG_UNROLL
  for (int odd = 21; odd > 1; odd -= 2) series = (series + 2.0 / odd) * (s * s);
  return (k - (0x1p52 + 1023)) * 0x1.62e42fefa39efp-1 + (2.0 * s + s * series);
}

BASISREG_TARGET void log_all(Size n, double* x) {
  Size i = 0;
  for (; i + kLanes <= n; i += kLanes) store(x + i, log_pack(load(x + i)));
  if (i < n) store_first(x + i, log_pack(load_first(x + i, n - i)), n - i);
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

#define BASISREG_QUAD(place) (*reinterpret_cast<const Quad*>(place))

BASISREG_TARGET void strip_dots(Size n, Strips a, const double* b, double* out) {
  for (Size j = 0; j < a.length; j += 4) {
    for (Size i = 0; i < n; ++i) {
      const Quad sum =
          BASISREG_QUAD(a.values + i * a.length + j) * BASISREG_QUAD(b + a.first[i] + j);
      out[i] += (sum[0] + sum[2]) + (sum[1] + sum[3]);
    }
  }
}

// Do the first rows mostly meet the same functions as those before them, as sorted ones do?
BASISREG_INLINE bool repeats(Size n, const int* first) {
  constexpr Size kLooked = 32;
  Size same = 0;
  for (Size i = 1; i < n && i <= kLooked; ++i) same += first[i] == first[i - 1] ? 1 : 0;
  return 4 * same > 3 * kLooked;
}

// Adds four of a's values times kAcross of b's to the tile at place(row). Rows that repeat a tile
// are summed in registers, or each would wait for the last to be stored.
template <Size kAcross, bool kRepeats, typename Place>
BASISREG_TARGET __attribute__((noinline)) void add_quads(Size n, Strips a, Strips b,
                                                         const double* weights, Size stride,
                                                         Place place) {
  for (Size i = 0; i < n;) {
    double* tile = place(i);
    Quad sums[kAcross];
    BASISREG_UNROLL
    for (Size k = 0; k < kAcross; ++k) sums[k] = BASISREG_QUAD(tile + k * stride);
    do {
      const Quad x = weights[i] * BASISREG_QUAD(a.values);
      BASISREG_UNROLL
      for (Size k = 0; k < kAcross; ++k) sums[k] += x * b.values[k];
      a.values += a.length;
      b.values += b.length;
      ++i;
    } while (kRepeats && i < n && place(i) == tile);
    BASISREG_UNROLL
    for (Size k = 0; k < kAcross; ++k) *reinterpret_cast<Quad*>(tile + k * stride) = sums[k];
  }
}

// The same where a's place alone decides the tile, which is `step` further on for each. A load must
// wait for a store that it only partly overlaps, so a few tiles are first summed apart.
template <Size kAcross>
BASISREG_TARGET void add_along(Size n, Strips a, Strips b, const double* weights, double* matrix,
                               Size stride, Size step) {
  constexpr int kMostApart = 128;
  const auto place = [=](Size i) { return matrix + step * a.first[i]; };
  if (repeats(n, a.first)) return add_quads<kAcross, true>(n, a, b, weights, stride, place);
  using Wholes = int __attribute__((vector_size(16), aligned(4), may_alias));
  Wholes lows = Wholes{} + a.first[0];
  Wholes highs = lows;
  for (Size i = 0; n >= 4 && i < n; i += 4) {
    const Wholes next = *reinterpret_cast<const Wholes*>(a.first + std::min(i, n - 4));
    lows = next < lows ? next : lows;
    highs = next > highs ? next : highs;
  }
  const Size low = std::min({lows[0], lows[1], lows[2], lows[3]});
  const Size count = std::max({highs[0], highs[1], highs[2], highs[3]}) - low + 1;
  if (count > kMostApart || 4 * count > n)
    return add_quads<kAcross, false>(n, a, b, weights, stride, place);
  alignas(64) double apart[4 * kAcross * kMostApart];
  std::fill_n(apart, 4 * kAcross * count, 0.0);
  add_quads<kAcross, false>(n, a, b, weights, 4, [to = apart, low, a](Size i) {
    return to + 4 * kAcross * (a.first[i] - low);
  });
  for (Size phase = 0; phase < 4; ++phase) {
    for (Size j = phase; j < count; j += 4) {
      BASISREG_UNROLL
      for (Size k = 0; k < kAcross; ++k) {
        *reinterpret_cast<Quad*>(matrix + step * (low + j) + k * stride) +=
            BASISREG_QUAD(apart + 4 * (kAcross * j + k));
      }
    }
  }
}

BASISREG_TARGET void add_strips(Size n, Strips a, const double* weights, double* vector) {
  const double one = 1;
  for (Size j = 0; j < a.length; j += 4)
    add_along<1>(n, {a.values + j, a.first, a.length}, {&one, nullptr, 0}, weights, vector + j, 0,
                 1);
}

template <Size kAcross>
BASISREG_INLINE void add_tile(Size n, Strips a, Strips b, const double* weights, double* matrix,
                              Size stride) {
  const auto place = [=](Size i) { return matrix + a.first[i] + stride * b.first[i]; };
  if (a.first == b.first) return add_along<kAcross>(n, a, b, weights, matrix, stride, 1 + stride);
  if (std::equal(b.first + 1, b.first + n, b.first))
    return add_along<kAcross>(n, a, b, weights, matrix + stride * b.first[0], stride, 1);
  if (repeats(n, a.first) && repeats(n, b.first))
    return add_quads<kAcross, true>(n, a, b, weights, stride, place);
  add_quads<kAcross, false>(n, a, b, weights, stride, place);
}

BASISREG_TARGET void add_tiles(Size n, Strips a, Strips b, const double* weights, double* matrix,
                               Size stride) {
  for (Size k = 0; k < b.length; k += k + 4 <= b.length ? 4 : 1) {
    for (Size j = 0; j < a.length; j += 4) {
      const Strips down{a.values + j, a.first, a.length};
      const Strips across{b.values + k, b.first, b.length};
      if (k + 4 <= b.length) {
        add_tile<4>(n, down, across, weights, matrix + j + k * stride, stride);
      } else {
        add_tile<1>(n, down, across, weights, matrix + j + k * stride, stride);
      }
    }
  }
}

template <Size kDown, Size kAcross>
BASISREG_INLINE void sized_forms(Size n, Strips a, Strips b, const double* matrix, Size stride,
                                 double* out) {
  const Size down = kDown > 0 ? kDown : a.length;
  const Size across = kAcross > 0 ? kAcross : b.length;
  for (Size i = 0; i < n; ++i, a.values += down, b.values += across) {
    const double* tile = matrix + a.first[i] + stride * b.first[i];
    Quad sum{};
    for (Size j = 0; j < down; j += 4) {
      Quad image{};
      _Pragma("GCC unroll 4") for (Size k = 0; k < across; ++k) image +=
          BASISREG_QUAD(tile + j + k * stride) * b.values[k];
      sum += image * BASISREG_QUAD(a.values + j);
    }
    out[i] = (sum[0] + sum[2]) + (sum[1] + sum[3]);
  }
}

BASISREG_TARGET void tile_forms(Size n, Strips a, Strips b, const double* matrix, Size stride,
                                double* out) {
  if (a.length == 4 && b.length == 4) return sized_forms<4, 4>(n, a, b, matrix, stride, out);
  if (a.length == 4 && b.length == 1) return sized_forms<4, 1>(n, a, b, matrix, stride, out);
  if (b.length == 4) return sized_forms<0, 4>(n, a, b, matrix, stride, out);
  sized_forms<0, 0>(n, a, b, matrix, stride, out);
}

void set_algebra(const char* name, Kernels& out) {
  out.name = name;
  out.tile_rows = 3 * kLanes;
  out.multiply = multiply_strips<kStripColumns>;
  out.copy = copy;
  out.solve = solve;
  out.dot = dot;
  out.axpy = axpy;
  out.strip_dots = strip_dots;
  out.add_strips = add_strips;
  out.add_tiles = add_tiles;
  out.tile_forms = tile_forms;
  out.add_squares = add_squares;
  out.exp = exp_all;
  out.log = log_all;
  out.standardise = standardise;
  out.extent = extent;
}
