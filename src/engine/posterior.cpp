#include "engine/posterior.h"

#include <algorithm>
#include <cmath>

#include "engine/quadrature.h"
#include "linalg/constraint.h"
#include "linalg/product.h"

namespace basisreg {
namespace {

// The steps of settle_mode() end below this square in standard errors, or after so many.
constexpr double kSettledStep = 1e-8;
constexpr int kSettlingSteps = 200;

// The factor has this on its diagonal for a coefficient that is left out, whose variance is then 0.
constexpr double kCertain = 1e100;

// The place of each coefficient.
Indices coefficient_places(const Design& design) {
  Indices places;
  for (const Penalty& penalty : design.penalties()) {
    penalty.for_places([&](Index /*j*/, Index place) { places.push_back(place); });
  }
  return places;
}

// Where Newton's method leads when the `random` places are integrated out by Laplace's
// approximation. That adds the log determinant of their information to the loss of the others, and
// they stay at their mode given those.
Vector integrated_target(Problem& problem, Primal& primal, const Vector& beta, const Vector& random,
                         ArrowFactor& own) {
  RowDesign& design = *problem.rows;
  if (!random.any() || !own.factor(primal.hessian(design.gram()), random))
    return primal.factor().solve(design.right(0));
  Arrow inverse;
  own.invert(inverse);
  const Vector tilt =
      design.maps().from_raw(design.raw_slopes(inverse, beta, 0).tilt) * problem.variance / 2;
  return primal.factor().solve(design.right(0) - tilt) + own.solve(tilt);
}

// Moves from the joint mode to where the random effects are integrated out and the constraints
// hold. Leaves in `beta` the last target before it was constrained.
bool settle_mode(Problem& problem, Primal& primal, const Finish& finish, Quadrature* quadrature,
                 Vector& beta) {
  RowDesign& design = *problem.rows;
  Vector random = Vector::Zero(beta.size());
  for (std::size_t b = 0; quadrature == nullptr && b < finish.integrated.size(); ++b) {
    design.penalties()[b].for_places([&](Index /*j*/, Index place) {
      random[place] = finish.integrated[b] ? primal.kept()[place] : 0;
    });
  }
  const Indices places = coefficient_places(design);
  Matrix constraints = Matrix::Zero(finish.constraints.rows(), beta.size());
  for (Index j = 0; j < finish.constraints.cols(); ++j)
    constraints.col(places[j]) = finish.constraints.col(j);
  if (!random.any() && constraints.size() == 0) return true;

  // The constraints are met once more in the metric of the posterior, which must be the same.
  if (constraints.size() > 0 && quadrature == nullptr) design.use_expected(true);
  const auto move_to = [&](const Vector& to) {
    return quadrature == nullptr ? design.move_to(to) : quadrature->expand(to);
  };
  ArrowFactor own;
  Vector last = Vector::Zero(beta.size());
  double share = 1;
  for (int round = 0; round < kSettlingSteps; ++round) {
    const Vector target = integrated_target(problem, primal, beta, random, own);
    Vector step = target - beta;
    if (constraints.size() > 0) {
      const Vector bounds = -product(view(constraints), view(target));
      step += primal.factor().unwhiten(
          nearest_feasible(primal.factor().whiten(constraints).transpose(), bounds).point);
    }
    const Vector image = design.gram().times(step);
    if (std::abs(step.dot(image)) < kSettledStep * problem.variance &&
        (round > 0 || finish.canonical)) {
      beta = target;
      return true;
    }
    // The expansion lacks the curvature of the log determinant, so with large variances whole steps
    // swing. This is Aitken's relaxation (Irons and Tuck, 1969).
    const Vector change = design.gram().times(step - last);
    share *= -last.dot(change) / (step - last).dot(change);
    share = share > 0 ? std::min(share, 1.0) : 1;
    while (!move_to(beta + share * step) && share > kSettledStep) share /= 2;
    beta += share * step;
    last = step;
    if (!primal.refactor()) return false;
  }
  return false;
}

// Do the data put no bound on some row's predictor?
bool is_separated(RowDesign& design, const Primal& primal, const Vector& beta) {
  if (design.expanded().sums.faint == 0) return false;
  Arrow inverse;
  primal.factor().invert(inverse);
  return design.raw_slopes(inverse, beta, 0).unbounded > 0;
}

// Integrates by quadrature, and gives what the log determinant then lacks. Where that is needless,
// or its likelihood has no maximum, this gives nothing and leaves the joint mode.
std::optional<double> settle_by_quadrature(Problem& problem, Primal& primal, const Vector& lambda,
                                           const Finish& finish, Posterior& out) {
  RowDesign& design = *problem.rows;
  if (finish.lower.size() == 0 || is_separated(design, primal, out.mode)) return {};
  const Expanded joint = design.expanded();
  const auto block = std::find(finish.integrated.begin(), finish.integrated.end(), true);
  Vector point(finish.lower.size());
  point << joint.pass.settings, lambda.unaryExpr([](double x) { return std::log(x); });
  Quadrature quadrature(design, primal, block - finish.integrated.begin(), std::move(point));
  if (!quadrature.is_needed()) return {};
  Vector beta = out.mode;
  if (quadrature.maximise(finish.lower, finish.upper, beta) && quadrature.expand(beta) &&
      settle_mode(problem, primal, finish, &quadrature, beta)) {
    if (finish.expected) {
      design.use_expected(true);
      quadrature.expand(beta);
    }
    out.mode = std::move(beta);
    out.point = quadrature.point();
    out.curvature = quadrature.curvature();
    return quadrature.find_modes(out.mode);
  }
  design.adopt(joint.pass, joint.sums);
  primal.prepare({joint.pass.settings, {}}, lambda);
  primal.find_mode(lambda, 0);
  return {};
}

// A local turn only takes multiples of the first column from the others, as this does for L's rows.
void undo_sparse_turn(const RowBlock& block, Index first, Posterior& out) {
  const Supernodes& shape = out.shape;
  std::vector<bool> leads(shape.size(), false);
  for (Index level = 0; level < block.penalty.levels; ++level)
    leads[out.columns[first + level * block.inputs]] = true;
  for (Index s = 0; s < shape.count(); ++s) {
    Eigen::Map<Matrix> panel(out.sparse.data() + shape.offsets[s], shape.height(s), shape.width(s));
    for (Index i = 0; i < panel.rows(); ++i) {
      for (Index j = 1; leads[shape.rows[shape.starts[s] + i]] && j < block.inputs; ++j) {
        panel.row(i + j) -= block.turn(0, j) * panel.row(i);
      }
    }
  }
}

void copy_factors(RowDesign& design, const Primal& primal, Posterior& out) {
  const ArrowFactor& factor = primal.factor();
  const Indices places = coefficient_places(design);
  const Index global = design.gram().layout->global;
  const double scale = std::exp(out.log_dispersion / 2);
  out.coefficients = posterior_coefficients(design, out.mode);
  out.kept = select_rows(primal.kept(), places);
  out.root = posterior_coefficients(design, factor.root()) / scale;
  out.shape = factor.supernodes();
  out.sparse = factor.sparse() * scale;
  for (const Index place : places) {
    const Index column =
        out.columns.emplace_back(place < global ? -1 : factor.columns()[place - global]);
    if (column >= 0 && primal.kept()[place] == 0)
      out.sparse[out.shape.find(column, column)] = kCertain;
  }
  Index first = 0;
  for (const RowBlock& block : design.rows().blocks) {
    const Index size = block.penalty.size;
    for (Index j = 0; block.turn.size() > 0 && j < size * block.penalty.levels; ++j) {
      if (out.kept[first + j] > 0)
        out.log_det -= 2 * std::log(std::abs(block.turn(j % size, j % size)));
    }
    if (block.turn.size() > 0 && block.group >= 0) undo_sparse_turn(block, first, out);
    first += size * block.penalty.levels;
  }
}

}  // namespace

Matrix posterior_coefficients(RowDesign& design, const MatrixIn& beta) {
  Matrix out = select_rows(beta, coefficient_places(design));
  Index first = 0;
  for (const RowBlock& block : design.rows().blocks) {
    const Index size = block.penalty.size;
    for (Index level = 0; level < block.penalty.levels; ++level, first += size) {
      if (block.turn.size() > 0)
        out.middleRows(first, size) = product(view(block.turn), view(out.middleRows(first, size)));
    }
  }
  return out;
}

std::optional<Posterior> find_posterior(Problem& problem, Primal& primal, const Vector& lambda,
                                        Index response, const Finish& finish) {
  RowDesign& design = *problem.rows;
  const bool quadratic = design.rows().likelihood->is_quadratic();
  const bool stale = !finish.canonical && finish.constraints.size() == 0;
  if ((finish.wanted && !(finish.sparing && stale)) || quadratic) design.be_precise();
  if (!primal.find_mode(lambda, response)) return {};
  Posterior out;
  out.mode = primal.mode();
  out.converged = design.has_converged();
  const auto log_det = [&] {
    return primal.factor().log_det() - primal.precision().log_det(primal.kept());
  };
  out.score = ((design.loss(out.mode, response) + primal.precision().squares(out.mode)) /
                   (quadratic ? 1 : problem.variance) +
               log_det()) /
              2;
  const std::optional<double> lacking = settle_by_quadrature(problem, primal, lambda, finish, out);
  if (finish.wanted && !lacking) {
    out.bounded = design.is_bounded(out.mode);
    if (out.bounded) out.mode = design.maps().coefficients(design.expanded().pass.point);
    if (!out.bounded)
      out.converged = settle_mode(problem, primal, finish, nullptr, out.mode) && out.converged;
    // Standard errors take the expected information, as glm()'s do.
    design.use_expected(true);
    if (stale && design.move_to(out.mode) && !primal.refactor()) return {};
  }

  out.separated = finish.wanted && is_separated(design, primal, out.mode);
  Arrow inverse;
  primal.factor().invert(inverse, false);
  out.term_edf = -primal.precision().traces(inverse, primal.kept()).tail(problem.terms);
  if (out.mode.size() > 0)
    out.inflation = design.gram().diagonal().cwiseProduct(inverse.diagonal()).maxCoeff();
  out.unpenalised = primal.free().sum();
  out.log_dispersion = primal.log_dispersion();
  out.loss = design.loss(out.mode, response);
  out.penalty = primal.precision().squares(out.mode) * std::exp(out.log_dispersion);
  out.log_det = log_det() + lacking.value_or(0) + out.unpenalised * out.log_dispersion;
  copy_factors(design, primal, out);
  return out;
}

}  // namespace basisreg
