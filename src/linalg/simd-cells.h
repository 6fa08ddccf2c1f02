// The bodies of the kernels on cells, for two or four lanes. Include it after simd-field.h.

constexpr Size kOrderPacks = kOrder / kLanes;
constexpr Size kMomentPacks = kMoments / kLanes;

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

Kernels make_kernels(const char* name) {
  Kernels out{};
  set_algebra(name, out);
  set_field(out);
  out.line_moments = line_moments;
  out.moment_values = moment_values;
  out.pair_moments = pair_moments;
  out.piecewise = piecewise;
  out.piecewise_surface = piecewise_surface;
  out.line_values = line_values;
  out.surface_values = surface_values;
  out.locate = locate;
  return out;
}
