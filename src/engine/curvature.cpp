#include "engine/curvature.h"

#include <cmath>

#include "engine/solver-primal.h"
#include "linalg/cholesky.h"

namespace basisreg {
namespace {

// A forward difference errs by half this share. A shorter step would not move a family's weights
// by much more than the error of its mode.
constexpr double kCurvatureStep = 1e-3;

// Under Gaussian noise, a hyperparameter with less variance than this has hundreds of degrees of
// freedom, and its average information is within a few percent of its Hessian.
constexpr double kSharpVariance = 0.01;

// The variances that an information matrix gives some entries; infinite if it is singular.
Vector entry_variances(const Matrix& information, const Indices& moved) {
  Matrix lower = select_columns(select_rows(information, moved), moved);
  if (!cholesky(lower)) return Vector::Constant(lower.rows(), kInfinity);
  return invert_upper(view(lower).t()).rowwise().squaredNorm();
}

}  // namespace

Curvature find_curvature(Problem& problem, Objective& objective, const Point& point,
                         const Indices& moved) {
  Mask free(point.value.size(), false);
  for (const Index j : moved) free[j] = true;
  RowDesign* rows = objective.solver().rows();
  const bool linked = rows != nullptr && !rows->rows().likelihood->is_quadratic();
  if (linked) rows->be_precise();
  const auto mean = [&] {
    const auto* primal = dynamic_cast<const Primal*>(&objective.solver());
    return linked && primal != nullptr ? primal->mean() : Vector();
  };
  const Score base = objective.evaluate(point, free);
  if (!std::isfinite(base.value)) return {};
  const Vector centre = mean();
  const auto count = static_cast<Index>(moved.size());
  Curvature out{Matrix(point.value.size(), count), Matrix(problem.responses, count),
                Matrix(centre.size(), count)};
  const Vector variances = entry_variances(base.information, moved);
  for (Index k = 0; k < count; ++k) {
    if (!linked && problem.responses == 1 && variances[k] < kSharpVariance) {
      out.hessian.col(k) = base.information.col(moved[k]);
      out.scales(0, k) = -base.falls[moved[k]];
      continue;
    }
    Point near = point;
    const Index copies = moved[k] < problem.settings ? 1 : problem.responses;
    for (Index r = 0; r < copies; ++r) near.value[moved[k] + r * problem.terms] += kCurvatureStep;
    const Score score = objective.evaluate(near, free);
    if (!std::isfinite(score.value)) return {};
    out.hessian.col(k) = (score.gradient - base.gradient) / kCurvatureStep;
    out.scales.col(k) = (score.variances.array() / base.variances.array()).log() / kCurvatureStep;
    out.shifts.col(k) = (mean() - centre) / kCurvatureStep;
    if (problem.restricted) continue;
    // A plain likelihood is cheap, and its errors are compared with those of other programs.
    near.value[moved[k]] -= 2 * kCurvatureStep;
    const Score back = objective.evaluate(near, free);
    if (!std::isfinite(back.value)) continue;
    out.hessian.col(k) = (score.gradient - back.gradient) / (2 * kCurvatureStep);
    out.shifts.col(k) = (out.shifts.col(k) + (centre - mean()) / kCurvatureStep) / 2;
  }
  return out;
}

}  // namespace basisreg
