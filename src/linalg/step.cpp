#include "linalg/step.h"

#include <algorithm>
#include <cmath>

#include "linalg/cholesky.h"
#include "linalg/product.h"

namespace basisreg {
namespace {

constexpr double kLeastDamping = 1e-7;  // Of the diagonal: about what rounding leaves of it.

// The Newton step in the entries that are free, for a Hessian with unit diagonal.
Vector newton_step(const Matrix& hessian, const Vector& slope, const Indices& free) {
  const Matrix own = select_columns(select_columns(hessian, free).transpose(), free);
  Matrix lower;
  for (double damping = kLeastDamping;;) {
    lower = own;
    lower.diagonal().array() += damping;
    if (cholesky(lower)) break;
    if (!std::isfinite(damping *= 30)) return Vector::Zero(own.rows());
  }
  Vector step = -select_columns(slope.transpose(), free).transpose();
  for (Index j = 0; j < step.size(); ++j) {
    const Index below = step.size() - j - 1;
    step[j] /= lower(j, j);
    step.tail(below) -= step[j] * lower.col(j).tail(below);
  }
  for (Index j = step.size() - 1; j >= 0; --j) {
    const Index below = step.size() - j - 1;
    step[j] = (step[j] - lower.col(j).tail(below).dot(step.tail(below))) / lower(j, j);
  }
  return step;
}

}  // namespace

void apply_secant(const Secant& secant, Matrix& hessian) {
  // Powell's safeguard: the curvature along a step falls by at most this factor.
  constexpr double kLeastShare = 0.2;
  const Vector image = product(view(hessian), view(secant.step));
  const double before = secant.step.dot(image);
  if (!(before > 0)) return;
  const double seen = secant.step.dot(secant.change);
  const double blend =
      seen < kLeastShare * before ? (1 - kLeastShare) * before / (before - seen) : 1;
  const Vector change = blend * secant.change + (1 - blend) * image;
  add_product(1 / secant.step.dot(change), view(change), view(change).t(), hessian);
  add_product(-1 / before, view(image), view(image).t(), hessian);
}

// An active set method, on a scale that gives the Hessian a unit diagonal.
Vector box_step(const Vector& gradient, const Matrix& hessian, const Vector& lower,
                const Vector& upper) {
  const Index size = gradient.size();
  // Where the curvature is too small to stop inside the box, its exact value does not matter.
  const Vector least = 1e-3 * gradient.array().abs() / (upper - lower).array().max(1.0) + 1e-100;
  const Vector scale = hessian.diagonal().cwiseMax(least).cwiseSqrt().cwiseInverse();
  Matrix h = scale.asDiagonal() * hessian * scale.asDiagonal();
  h.diagonal().setOnes();
  const Vector g = gradient.cwiseProduct(scale);
  const Vector low = lower.cwiseQuotient(scale);
  const Vector high = upper.cwiseQuotient(scale);
  Vector d = Vector::Zero(size);
  const auto pressed = [&](Index i, double slope) {
    return (d[i] <= low[i] && slope >= 0) || (d[i] >= high[i] && slope <= 0);
  };
  std::vector<bool> held(size);
  for (Index i = 0; i < size; ++i) held[i] = pressed(i, g[i]);
  for (Index round = 0; round < 3 * size; ++round) {
    Indices free;
    for (Index i = 0; i < size; ++i) {
      if (!held[i]) free.push_back(i);
    }
    const Vector step = newton_step(h, g + product(view(h), view(d)), free);
    double length = 1;
    Index blocking = -1;
    for (Index k = 0; k < step.size(); ++k) {
      const double room = ((step[k] > 0 ? high : low)[free[k]] - d[free[k]]) / step[k];
      if (step[k] == 0 || room >= length) continue;
      length = std::max(room, 0.0);
      blocking = k;
    }
    for (Index k = 0; k < step.size(); ++k) d[free[k]] += length * step[k];
    if (blocking >= 0) {
      d[free[blocking]] = (step[blocking] > 0 ? high : low)[free[blocking]];
      held[free[blocking]] = true;
      continue;
    }
    const Vector slope = g + product(view(h), view(d));
    bool released = false;
    for (Index i = 0; i < size; ++i) {
      if (!held[i] || pressed(i, slope[i])) continue;
      held[i] = false;
      released = true;
    }
    if (!released) break;
  }
  return d.cwiseProduct(scale).cwiseMax(lower).cwiseMin(upper);
}

}  // namespace basisreg
