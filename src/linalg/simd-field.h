// The bodies of the kernels of Gaussian processes. Include it after simd-algebra.h, with root()
// defined: the square root of a Pack.

// Past this squared distance every kernel is 0, and its polynomial must not overflow.
constexpr double kFarthest = 1e6;

BASISREG_INLINE Pack radial_pack(Shape shape, Pack squares, Pack* slope) {
  if (shape == Shape::kGaussian) {
    const Pack value = exp_pack(-0.5 * squares);
    if (slope != nullptr) *slope = value;
    return value;
  }
  const double rate = shape == Shape::kMatern52 ? 5 : shape == Shape::kMatern32 ? 3 : 1;
  const Pack s = root(rate * (squares < kFarthest ? squares : Pack{} + kFarthest));
  const Pack decay = exp_pack(-s);
  if (shape == Shape::kMatern52) {
    if (slope != nullptr) *slope = 5.0 / 3 * (1.0 + s) * decay;
    return decay * (1.0 + s * (1.0 + s * (1.0 / 3)));
  }
  if (shape == Shape::kMatern32) {
    if (slope != nullptr) *slope = 3.0 * decay;
    return decay * (1.0 + s);
  }
  if (slope != nullptr) *slope = s > 0.0 ? decay / s : Pack{};
  return decay;
}

BASISREG_TARGET void radial(Size n, Shape shape, double* values, double* slopes) {
  Pack slope = {};
  Size i = 0;
  for (; i + kLanes <= n; i += kLanes) {
    if (slopes == nullptr) {
      store(values + i, radial_pack(shape, load(values + i), nullptr));
    } else {
      store(values + i, radial_pack(shape, load(values + i), &slope));
      store(slopes + i, slope);
    }
  }
  if (i == n) return;
  store_first(values + i, radial_pack(shape, load_first(values + i, n - i), &slope), n - i);
  if (slopes != nullptr) store_first(slopes + i, slope, n - i);
}

BASISREG_TARGET void distances(Size n, Size inputs, Strided x, const double* center, Size step,
                               double* out) {
  constexpr Size kPacks = 4;
  Size i = 0;
  for (; i + kPacks * kLanes <= n; i += kPacks * kLanes) {
    Pack sums[kPacks] = {};
    for (Size k = 0; k < inputs; ++k) {
      BASISREG_UNROLL
      for (Size c = 0; c < kPacks; ++c) {
        const Pack gap = load(x.data + k * x.across + i + c * kLanes) - center[k * step];
        sums[c] += gap * gap;
      }
    }
    BASISREG_UNROLL
    for (Size c = 0; c < kPacks; ++c) store(out + i + c * kLanes, sums[c]);
  }
  for (; i < n; i += kLanes) {
    const Size count = n - i < kLanes ? n - i : kLanes;
    Pack sum = {};
    for (Size k = 0; k < inputs; ++k) {
      const Pack gap = load_first(x.data + k * x.across + i, count) - center[k * step];
      sum += gap * gap;
    }
    store_first(out + i, sum, count);
  }
}

BASISREG_TARGET double spread_slopes(Size n, const double* x, const double* slopes, const double* p,
                                     const double* a, double* out) {
  const double center = x[0];
  const double own = a[0];
  Pack by_p = {};
  Pack by_a = {};
  Size i = 0;
  for (; i + kLanes <= n; i += kLanes) {
    const Pack gap = load(x + i) - center;
    const Pack change = load(slopes + i) * gap * gap;
    by_p += change * load(p + i);
    by_a += change * load(a + i);
    store(out + i, load(out + i) + change * own);
  }
  double trace = total(by_p);
  double image = total(by_a);
  for (; i < n; ++i) {
    const double change = slopes[i] * (x[i] - center) * (x[i] - center);
    trace += change * p[i];
    image += change * a[i];
    out[i] += change * own;
  }
  out[0] += image;
  return trace;
}

// An array of Packs. Triangles are held by rows, with their diagonals.
struct Packs {
  double* data;
  BASISREG_INLINE Pack operator[](Size i) const { return load(data + i * kLanes); }
  BASISREG_INLINE void set(Size i, Pack value) const { store(data + i * kLanes, value); }
  BASISREG_INLINE Packs from(Size i) const { return {data + i * kLanes}; }
  BASISREG_INLINE Packs row(Size i) const { return from(i * (i + 1) / 2); }
};

template <Size kRows>
BASISREG_INLINE void eliminate_rows(Packs a, Size first, Size j, Pack scale) {
  Pack sums[kRows];
  BASISREG_UNROLL
  for (Size i = 0; i < kRows; ++i) sums[i] = a.row(first + i)[j];
  for (Size k = 0; k < j; ++k) {
    const Pack pivot = a.row(j)[k];
    BASISREG_UNROLL
    for (Size i = 0; i < kRows; ++i) sums[i] -= a.row(first + i)[k] * pivot;
  }
  BASISREG_UNROLL
  for (Size i = 0; i < kRows; ++i) a.row(first + i).set(j, sums[i] * scale);
}

// The Cholesky factor of a + diag(nuggets), with the reciprocals of its diagonal.
BASISREG_INLINE void factor_packs(Size size, Packs a, Packs nuggets) {
  for (Size j = 0; j < size; ++j) {
    Pack left = a.row(j)[j];
    for (Size k = 0; k < j; ++k) left -= a.row(j)[k] * a.row(j)[k];
    // Only rounding can take a conditional variance below 0.
    const Pack scale = 1.0 / root((left > 0.0 ? left : Pack{}) + nuggets[j]);
    a.row(j).set(j, scale);
    Size i = j + 1;
    for (; i + 6 <= size; i += 6) eliminate_rows<6>(a, i, j, scale);
    for (; i + 2 <= size; i += 2) eliminate_rows<2>(a, i, j, scale);
    if (i < size) eliminate_rows<1>(a, i, j, scale);
  }
}

// x = l^-1 x, for kCount vectors one after another.
template <Size kCount>
BASISREG_INLINE void forward_packs(Size size, Packs l, Packs x) {
  for (Size i = 0; i < size; ++i) {
    Pack sums[kCount];
    BASISREG_UNROLL
    for (Size c = 0; c < kCount; ++c) sums[c] = x[c * size + i];
    for (Size k = 0; k < i; ++k) {
      BASISREG_UNROLL
      for (Size c = 0; c < kCount; ++c) sums[c] -= l.row(i)[k] * x[c * size + k];
    }
    BASISREG_UNROLL
    for (Size c = 0; c < kCount; ++c) x.set(c * size + i, sums[c] * l.row(i)[i]);
  }
}

// x = l'^-1 x
BASISREG_INLINE void backward_packs(Size size, Packs l, Packs x) {
  for (Size i = size - 1; i >= 0; --i) {
    const Pack solved = x[i] * l.row(i)[i];
    x.set(i, solved);
    for (Size k = 0; k < i; ++k) x.set(k, x[k] - l.row(i)[k] * solved);
  }
}

// For each setting of one scale, l^-1 times the covariance's derivative times u.
template <Size kInputs>
BASISREG_INLINE void differentiate_scale(Size size, Packs points, Packs values, Packs slopes,
                                         double variance, Packs l, Packs u, Packs out) {
  constexpr Size kCount = scale_settings(kInputs);
  for (Size i = 0; i < size; ++i) {
    Pack sums[kCount] = {u[i]};
    for (Size j = 0; j < i; ++j) {
      Pack gaps[kInputs];
      Pack change[kCount] = {values.row(i)[j]};
      BASISREG_UNROLL
      for (Size a = 0; a < kInputs; ++a) {
        gaps[a] = points[i * kInputs + a] - points[j * kInputs + a];
        change[1 + a] = slopes.row(i)[j] * gaps[a] * gaps[a];
      }
      if constexpr (kInputs > 1) change[kCount - 1] = -slopes.row(i)[j] * gaps[0] * gaps[1];
      BASISREG_UNROLL
      for (Size c = 0; c < kCount; ++c) {
        sums[c] += change[c] * u[j];
        out.set(c * size + j, out[c * size + j] + change[c] * u[i]);
      }
    }
    BASISREG_UNROLL
    for (Size c = 0; c < kCount; ++c) out.set(c * size + i, sums[c]);
  }
  for (Size k = 0; k < kCount * size; ++k) out.set(k, out[k] * variance);
  forward_packs<kCount>(size, l, out);
}

template <Size kInputs>
BASISREG_TARGET void condition_inputs(const Neighbourhoods& sites) {
  const Size size = sites.size;
  const Size triangle = size * (size + 1) / 2;
  const bool sloped = sites.information != nullptr;
  const Packs l{sites.work};
  const auto offset = [=](Size s, Size part) { return (1 + 2 * s + part) * triangle; };
  for (Size s = 0; s < sites.scales; ++s) {
    const Packs points = Packs{sites.points}.from(s * size * kInputs);
    const Packs values = l.from(offset(s, 0));
    for (Size i = 0, k = 0; i < size; ++i) {
      for (Size j = 0; j <= i; ++j, ++k) {
        Pack squares = {};
        BASISREG_UNROLL
        for (Size a = 0; a < kInputs; ++a) {
          const Pack gap = points[i * kInputs + a] - points[j * kInputs + a];
          squares += gap * gap;
        }
        values.set(k, squares);
      }
    }
    radial(triangle * kLanes, sites.shapes[s], values.data,
           sloped ? l.from(offset(s, 1)).data : nullptr);
    for (Size k = 0; k < triangle; ++k) {
      l.set(k, (s > 0 ? l[k] : Pack{}) + sites.variances[s] * values[k]);
    }
  }
  factor_packs(size, l, Packs{sites.nuggets});
  const Packs u{sites.weights};
  for (Size i = 0; i < size; ++i) u.set(i, Pack{} + (i + 1 == size ? 1.0 : 0.0));
  backward_packs(size, l, u);
  if (!sloped) return;

  const Packs t = u.from(size);
  for (Size s = 0; s < sites.scales; ++s) {
    differentiate_scale<kInputs>(size, Packs{sites.points}.from(s * size * kInputs),
                                 l.from(offset(s, 0)), l.from(offset(s, 1)), sites.variances[s], l,
                                 u, t.from(s * scale_settings(kInputs) * size));
  }
  const Size count = sites.scales * scale_settings(kInputs);
  for (Size c = 0; c < count; ++c) {
    for (Size d = 0; d <= c; ++d) {
      Pack sum = 0.5 * t[c * size + size - 1] * t[d * size + size - 1];
      for (Size i = 0; i + 1 < size; ++i) sum += t[c * size + i] * t[d * size + i];
      Packs{sites.information}.row(c).set(d, sum);
    }
  }
  for (Size c = 0; c < count; ++c) {
    const Packs own = t.from(c * size);
    for (Size i = 0; i < size; ++i) own.set(i, own[i] * (i + 1 == size ? -0.5 : -1.0));
    backward_packs(size, l, own);
  }
}

BASISREG_TARGET void condition(const Neighbourhoods& sites) {
  if (sites.inputs == 1) condition_inputs<1>(sites);
  if (sites.inputs == 2) condition_inputs<2>(sites);
  if (sites.inputs == 3) condition_inputs<3>(sites);
}

void set_field(Kernels& out) {
  out.lanes = kLanes;
  out.distances = distances;
  out.spread_slopes = spread_slopes;
  out.radial = radial;
  out.condition = condition;
}
