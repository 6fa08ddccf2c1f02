// Derivatives of a radial kernel along a direction.
#ifndef BASISREG_PRIOR_KERNEL_SLOPE_H
#define BASISREG_PRIOR_KERNEL_SLOPE_H

#include <algorithm>
#include <array>
#include <cmath>

#include "linalg/simd.h"

namespace basisreg {

// The derivatives of orders 1 to 4 in h of k(|d + h v|) at h = 0, from d'd, d'v and v'v. Those that
// the kernel lacks are meaningless, and the exponential kernel has none.
inline std::array<double, 4> kernel_slopes(Shape shape, double dd, double dv, double vv) {
  // At d = 0, each negative power of the distance meets a higher one of d'v, which is 0 too.
  constexpr double kLeastDistance = 1e-50;
  const double rate = shape == Shape::kMatern32 ? 3 : 5;
  const double s = std::max(std::sqrt(rate * dd), kLeastDistance);
  const double e = std::exp(shape == Shape::kGaussian ? -dd / 2 : -s);
  // The derivatives in d'd / 2.
  std::array<double, 4> f{-e, e, -e, e};
  if (shape == Shape::kMatern32) f = {-3 * e, 9 * e / s, 0, 0};
  if (shape == Shape::kMatern52) {
    f = {-5 * e * (1 + s) / 3, 25 * e / 3, -125 * e / (3 * s), 625 * e * (1 + s) / (3 * s * s * s)};
  }
  const double square = dv * dv;
  return {f[0] * dv, f[0] * vv + f[1] * square, (3 * f[1] * vv + f[2] * square) * dv,
          3 * f[1] * vv * vv + (6 * f[2] * vv + f[3] * square) * square};
}

}  // namespace basisreg

#endif
