#include "engine/quadrature.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/product.h"
#include "linalg/step.h"

namespace basisreg {
namespace {

// A family's weights change by a factor of about e over one unit of its predictor. So an effect is
// as far from normal as its posterior is wide, and gets this many more nodes for each unit of its
// standard deviation. That holds the estimates to about a hundredth of a standard error.
constexpr double kLeastNodes = 3;
constexpr double kNodesPerUnit = 9;
constexpr double kMostNodes = 61;

// With less posterior variance than this in every effect, Laplace's approximation is as good.
constexpr double kNormalVariance = 0.02;

// The step of central differences in a shape or a log lambda, and the longest step of the search.
constexpr double kProbeStep = 0.005;
constexpr double kQuadratureStride = 0.7;

// A step whose square is below this, in standard errors, is the last. It leaves a tenth of itself.
constexpr double kLastStep = 1e-3;
constexpr int kQuadratureRounds = 30;

// A level keeps at least this share of the information that a normal likelihood would give.
constexpr double kLeastInformation = 1e-3;

// Nodes are placed again while a mean moves by more than the root of this, in standard deviations.
constexpr double kAdaptedShift = 0.25;
constexpr int kAdaptingRounds = 5;

// The effects are at their modes when none moves by this many standard deviations.
constexpr double kModeError = 1e-5;

// The orthonormal Hermite polynomials of some degree and of one less.
std::pair<double, double> hermite(Index degree, double x) {
  std::pair<double, double> now{1, 0};
  for (Index k = 0; k < degree; ++k) {
    const auto order = static_cast<double>(k);
    now = {(x * now.first - std::sqrt(order) * now.second) / std::sqrt(order + 1), now.first};
  }
  return now;
}

// Newton's method falls to each root in turn from above, once those found are divided out.
void hermite_rule(Index count, Vector& nodes, Vector& log_weights) {
  constexpr double kRootError = 1e-13;
  const double root = std::sqrt(static_cast<double>(count));
  nodes.resize(count);
  log_weights.resize(count);
  for (Index k = 0; k < count; ++k) {
    double x = k == 0 ? 2 * root : nodes[k - 1] - 1 / root;
    for (double step = 1; std::abs(step) > kRootError; x -= step) {
      const auto [value, lower] = hermite(count, x);
      step = value / (root * lower - value * (x - nodes.head(k).array()).inverse().sum());
    }
    nodes[k] = x;
    log_weights[k] = x * x / 2 - 2 * std::log(root * std::abs(hermite(count, x).second));
  }
}

}  // namespace

Quadrature::Quadrature(RowDesign& design, Primal& primal, Index block, Vector point)
    : design_(design),
      primal_(primal),
      block_(block),
      shapes_(design.rows().likelihood->shapes()),
      point_(std::move(point)) {
  const RowBlock& own = design.rows().blocks[block];
  const Layout& raw = *design.expanded().sums.gram.layout;
  design.penalties()[block].for_places([&](Index /*j*/, Index place) {
    raw_.push_back(
        raw.first[design.rows().groups[own.group].node + static_cast<Index>(places_.size())] +
        own.first);
    places_.push_back(place);
  });
  variances_ =
      (effects(design.gram().diagonal()).cwiseMax(0).array() + precision(point_)).inverse();
}

bool Quadrature::is_needed() const { return variances_.maxCoeff() > kNormalVariance; }

double Quadrature::precision(const Vector& point) const {
  Vector unused(shapes_);
  return std::exp(point[shapes_ + design_.penalties()[block_].term] -
                  design_.rows().likelihood->log_dispersion(point.data(), unused.data()));
}

Vector Quadrature::effects(const Vector& all) const { return select_rows(all, places_); }

void Quadrature::place_nodes() {
  site_precision_ = (variances_.array().inverse() - precision(point_)).max(0);
  site_shift_ = means_.array() * (site_precision_.array() + precision(point_));
  const double wanted = kLeastNodes + kNodesPerUnit * std::sqrt(variances_.maxCoeff());
  const auto count = static_cast<Index>(std::round(std::min(wanted, kMostNodes)));
  if (count > nodes_.size()) hermite_rule(count, nodes_, log_weights_);
}

// The effects in `beta` are a first guess at their means, and become those.
void Quadrature::adapt(Vector& beta) {
  means_ = effects(beta);
  place_nodes();
  for (int round = 0; round < kAdaptingRounds; ++round) {
    const Vector before = means_;
    Pass pass = design_.pass_at(Pass::Kind::kExpand, beta, 0);
    integrate(point_, pass);
    place_nodes();
    if (!((means_ - before).array().square() > kAdaptedShift * variances_.array()).any()) break;
  }
  set_effects(means_, beta);
}

void Quadrature::set_effects(const VectorIn& values, Vector& beta) const {
  for (Index g = 0; g < values.size(); ++g) beta[places_[g]] = values[g];
}

// Leaves in the pass the effects' means, and the chances of the nodes about them.
void Quadrature::integrate(const Vector& point, Pass& pass) {
  const double prior = precision(point);
  const Vector spreads = (site_precision_.array() + prior).rsqrt();
  const Vector centres = site_shift_.cwiseProduct(spreads.cwiseAbs2());
  const Index levels = spreads.size();
  Nodes& nodes = pass.nodes;
  nodes = {block_, product(view(nodes_), view(spreads).t()), {}};
  for (Index g = 0; g < levels; ++g) pass.point(raw_[g], 0) = centres[g];
  pass.kind = Pass::Kind::kNodes;
  pass.settings = point.head(shapes_);
  const Vector losses = design_.sum(pass);
  nodes.chances = Eigen::Map<const Matrix>(losses.data(), nodes_.size(), levels);
  loss_ = 0;
  for (Index g = 0; g < levels; ++g) {
    auto chances = nodes.chances.col(g).array();
    auto offsets = nodes.offsets.col(g).array();
    chances = log_weights_.array() - (chances + prior * (centres[g] + offsets).square()) / 2;
    chances = chances.isNaN().select(-kInfinity, chances);
    const double top = chances.maxCoeff();
    chances = (chances - top).unaryExpr([](double x) { return std::exp(x); });
    loss_ -= 2 * (top + std::log(chances.sum() * spreads[g] * std::sqrt(prior)));
    chances /= chances.sum();
    const double shift = (chances * offsets).sum();
    offsets -= shift;
    pass.point(raw_[g], 0) = means_[g] = centres[g] + shift;
    // A node that took all the chance says only that the variance is well below the spacing's.
    variances_[g] = std::max((chances * offsets.square()).sum(),
                             spreads[g] * spreads[g] / static_cast<double>(nodes_.size()));
  }
  pass.kind = Pass::Kind::kExpand;
}

// The mean weights are the information on what varies within levels. For what varies between them,
// a level's is prior - prior^2 variance, by Stein's identity. The entries that join its effect to
// the other coefficients are scaled so that eliminating it leaves that much.
void Quadrature::match_moments(double prior, const Pass& pass, Expansion& sums) {
  const Vector diagonal = sums.gram.diagonal();
  Vector multiples = Vector::Ones(diagonal.size());
  Vector added = Vector::Zero(diagonal.size());
  following_.resize(means_.size());
  for (Index g = 0; g < means_.size(); ++g) {
    const Index place = raw_[g];
    const double weight = diagonal[place];
    const double between =
        std::max(prior * (1 - prior * variances_[g]), kLeastInformation * std::min(weight, prior));
    const double joint = std::max(weight - between, 0.0) / variances_[g];
    if (weight > 0) multiples[place] = std::sqrt(joint) / weight;
    added[place] = 1 / variances_[g] - prior - weight * multiples[place] * multiples[place];
    following_[g] = joint > 0 ? std::min(std::pow(1 / variances_[g] - prior, 2) / joint, 1.0) : 1;
    sums.score(place, 0) = prior * pass.point(place, 0);
  }
  sums.gram.scale(multiples);
  sums.gram.add_diagonal(added);
}

// The score is that of REML: the other coefficients are integrated out by Laplace's approximation.
Quadrature::Probe Quadrature::probe(const Vector& point, const Vector& beta) {
  const double prior = precision(point);
  const Vector lambda = point.tail(point.size() - shapes_).array().exp();
  Pass pass = design_.pass_at(Pass::Kind::kExpand, beta, 0);
  pass.expected = expected_ || design_.uses_expected();
  pass.constant = true;
  integrate(point, pass);
  Expansion sums = design_.expand(pass);
  match_moments(prior, pass, sums);
  const double loss = loss_ + sums.constant;
  design_.adopt(std::move(pass), std::move(sums));
  primal_.prepare({point.head(shapes_), {}}, lambda);
  primal_.set_lambda(lambda);
  if (!primal_.refactor()) return {kInfinity, 0, {}, {}};
  // The observed information gave no factor, and the design has fallen back.
  if (design_.expanded().pass.expected && !std::exchange(expected_, true))
    return probe(point, beta);

  Vector at = beta;
  set_effects(means_, at);
  const double penalty = primal_.precision().squares(at) - prior * means_.squaredNorm();
  const double log_det = primal_.factor().log_det() - primal_.precision().log_det(primal_.kept()) +
                         (prior * variances_.array()).log().sum();
  return {(loss + penalty + log_det) / 2, log_det / 2, at,
          design_.right(0) - primal_.hessian(design_.gram()).times(at)};
}

// The restriction's slope in log lambda, as in a linear model where each level has the information
// that it has here (Breslow and Clayton, JASA 88, 1993): from the variance that the other
// coefficients give each effect's mean. The weights are held. Their fall would add to the variance,
// since a flat prior on the coefficients gives more room to the larger ones that go with it.
double Quadrature::restriction_slope() const {
  Arrow inverse;
  primal_.factor().invert(inverse, false);
  return precision(point_) * (effects(inverse.diagonal()) - variances_).dot(following_) / 2;
}

bool Quadrature::expand(Vector beta) {
  adapt(beta);
  return std::isfinite(probe(point_, beta).score);
}

// One step in the coefficients and the hyperparameters together. Differences at the same
// coefficients give the Hessian in the latter, and how the former follow them.
bool Quadrature::newton_step(const Indices& moved, const Vector& lower, const Vector& upper,
                             Vector& beta) {
  const auto count = static_cast<Index>(moved.size());
  const auto along = [&](Index k) -> Vector {
    return kProbeStep * Vector::Unit(point_.size(), moved[k]);
  };
  adapt(beta);
  Matrix shifts(beta.size(), count);
  Vector above(count);
  Vector gradient(count);
  Matrix hessian(count, count);
  Matrix cross(beta.size(), count);
  for (Index k = 0; k < count; ++k) {
    const Probe up = probe(point_ + along(k), beta);
    const Probe down = probe(point_ - along(k), beta);
    if (!std::isfinite(up.score + down.score)) return false;
    above[k] = up.score;
    const bool shape = moved[k] < shapes_;
    gradient[k] = (up.score - down.score - (shape ? 0 : up.restriction - down.restriction)) /
                  (2 * kProbeStep);
    shifts.col(k) = (up.at - down.at) / (2 * kProbeStep);
    cross.col(k) = (up.pull - down.pull) / (2 * kProbeStep);
    for (Index j = 0; j < k; ++j)
      hessian(j, k) = hessian(k, j) =
          probe(point_ + along(j) + along(k), beta).score - above[j] - above[k];
    hessian(k, k) = up.score + down.score;
  }
  const Probe base = probe(point_, beta);
  hessian.array() += base.score;
  hessian.diagonal().array() -= 3 * base.score;
  if (!std::isfinite(base.score) || !hessian.allFinite()) return false;

  for (Index k = 0; k < count; ++k) shifts.col(k) += primal_.factor().solve(cross.col(k));
  const Vector own = primal_.factor().solve(base.pull);
  hessian = hessian / (kProbeStep * kProbeStep) - product(view(cross).t(), view(shifts));
  if (count > 0 && moved.back() >= shapes_) gradient[count - 1] += restriction_slope();
  gradient -= product(view(cross).t(), view(own));
  const Vector step =
      box_step(gradient, hessian, select_rows(lower - point_, moved).cwiseMax(-stride_).cwiseMin(0),
               select_rows(upper - point_, moved).cwiseMin(stride_).cwiseMax(0));
  // The Hessian is rough where few groups tell little, so a step that turns back shortens the next.
  if (last_.size() == count && last_.dot(step) < 0) stride_ = step.lpNorm<Eigen::Infinity>() / 2;
  last_ = step;
  beta = base.at + own + product(view(shifts), view(step));
  step_ = own.dot(base.pull) - gradient.dot(step);
  curvature_ = {Matrix::Zero(point_.size(), count), Matrix::Zero(1, count), std::move(shifts)};
  for (Index k = 0; k < count; ++k) {
    point_[moved[k]] += step[k];
    curvature_.hessian.row(moved[k]) = hessian.row(k);
  }
  return true;
}

bool Quadrature::maximise(const Vector& lower, const Vector& upper, Vector& beta) {
  Indices moved;
  for (Index j = 0; j < point_.size(); ++j) {
    if (lower[j] <= upper[j]) moved.push_back(j);
  }
  design_.use_expected(false);
  stride_ = kQuadratureStride;
  // The joint mode is far from the integrated estimate, so the coefficients move first.
  bool found = newton_step({}, lower, upper, beta);
  for (int round = 0; found && round < kQuadratureRounds; ++round) {
    found = newton_step(moved, lower, upper, beta);
    if (found && step_ < kLastStep) return true;
  }
  return false;
}

double Quadrature::find_modes(Vector& beta) {
  const double prior = precision(point_);
  const Eigen::ArrayXd spreads = variances_.array().sqrt();
  Eigen::ArrayXd modes = means_;
  Eigen::ArrayXd step = spreads;
  for (int round = 0; round < kQuadratureRounds && (step.abs() > kModeError * spreads).any();
       ++round) {
    if (round > 0) modes += step;
    set_effects(modes.matrix(), beta);
    if (!design_.move_to(beta)) break;
    const Expansion& sums = design_.expanded().sums;
    step = (select_rows(sums.score, raw_).array() - prior * modes) /
           (effects(design_.gram().diagonal()).array().max(0) + prior);
    step = step.min(spreads).max(-spreads);
  }
  return loss_ - design_.expanded().sums.loss[0] - prior * modes.square().sum() +
         (prior * variances_.array()).log().sum();
}

}  // namespace basisreg
