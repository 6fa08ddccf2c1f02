#include "engine/search.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "linalg/product.h"
#include "linalg/step.h"

namespace basisreg {
namespace {

// The longest steps: a score is roughly quadratic over a factor of 2.5 in a width, and flattens out
// exponentially in a log lambda.
constexpr double kSettingStride = 0.9;
constexpr double kLambdaStride = 4;
// From this cover on, the functions of a grid grow as it narrows, so overshooting is costly.
constexpr double kCostlyCover = 8;
constexpr double kNarrowingStride = 0.6;
// A step in a setting that changes it by less than about a tenth.
constexpr double kShortStep = 0.1;
// A score that still falls at a step this share of the longest has reached a jump or rounding.
constexpr double kShortestStride = 2e-3;

// With fewer residual degrees of freedom than this, a smaller lambda changes nothing but rounding.
constexpr double kLeastResidualDf = 0.02;

// A relaxed basis is anchored a little below its width, since coarser centres would alias. It is
// anchored anew when the width falls below the anchor, or is so far above that it wastes functions.
constexpr double kAnchorBelow = 0.05;
constexpr double kAnchorAbove = 0.1;
constexpr double kAnchorWaste = 0.25;

// Where a fit is poor, the information in a setting can be far above its curvature. Steps then gain
// about twice what they promise, and that information is softened by the second factor until they
// stop doing so. Meanwhile a slope above the third number shows that the search is not done.
constexpr double kStiffGain = 1.8;
constexpr double kSoftening = 3;
constexpr double kSteepSlope = 10;

// Secants correct the average information. Older ones describe another region.
constexpr std::size_t kSecants = 3;

// A trial that trails its rival by more than this many times the next step's gain is given up.
constexpr double kProspect = 4;

// At the least lambda, rounding may move a score by this much. The error falls as lambda grows.
constexpr double kFloorError = 2;
constexpr double kUsualError = 0.02;  // The share of that which is usually seen.

// How far the quadratic model is trusted along each entry of a point.
class TrustRegion {
 public:
  TrustRegion(const std::vector<Coordinate>& coordinates, Index settings, const Mask& free)
      : coordinates_(coordinates), stride_(coordinates.size()) {
    for (Index i = 0; i < stride_.size(); ++i) {
      stride_[i] = !free[i] ? 0 : i < settings ? kSettingStride : kLambdaStride;
    }
    radius_ = stride_;
  }

  const Vector& radius() const { return radius_; }
  void widen() { radius_ = (2 * radius_).cwiseMin(stride_); }

  // Shortens the steps of the terms that overshot, as the gradient at its end shows, or else of
  // all. False once they are too short to matter.
  bool narrow(const Vector& step, const Vector& gradient, Index terms) {
    constexpr double kShrink = 0.35;
    Vector overshoot = Vector::Zero(terms);
    Vector length = Vector::Zero(terms);
    for (Index i = 0; i < step.size(); ++i) {
      const Index term = coordinates_[i].term;
      if (stride_[i] > 0) length[term] = std::max(length[term], std::abs(step[i]) / stride_[i]);
      if (gradient.size() > 0) overshoot[term] += gradient[i] * step[i];
    }
    const double blamed = overshoot.maxCoeff() > 0 ? overshoot.maxCoeff() / 10 : -kInfinity;
    for (Index i = 0; i < step.size(); ++i) {
      const Index term = coordinates_[i].term;
      if (overshoot[term] > blamed && length[term] > 0) {
        radius_[i] = kShrink * length[term] * stride_[i];
      }
    }
    return length.maxCoeff() > kShortestStride;
  }

 private:
  const std::vector<Coordinate>& coordinates_;
  Vector stride_;
  Vector radius_;
};

// Keeps the anchors in step with the widths. Returns whether any was moved down.
bool follow(Point& point, const std::vector<Coordinate>& coordinates, const Mask& pinned) {
  bool finer = false;
  for (Index j = 0; j < point.anchor.size(); ++j) {
    const double span = coordinates[j].span;
    if (span == 0) continue;
    const auto count = [span](double anchor) { return std::ceil(span / std::exp(anchor) - 1e-6); };
    const double now = count(point.anchor[j]);
    const double above = point.value[j] - std::log(span / now);
    const double wanted = point.value[j] - kAnchorBelow;
    const bool strayed = above < -kAnchorAbove || (above > kAnchorWaste && !pinned[j]);
    if (!strayed || count(wanted) == now) continue;
    point.anchor[j] = wanted;
    finer = finer || above < 0;
  }
  return finer;
}

}  // namespace

Search::Search(Problem& problem, Objective& objective, std::vector<Coordinate> settings,
               const std::vector<bool>& open_lambda, int most_steps)
    : problem_(problem),
      objective_(objective),
      coordinates_(std::move(settings)),
      most_steps_(most_steps) {
  for (Index r = 0; r < problem.responses; ++r) {
    for (Index t = 0; t < problem.terms; ++t) coordinates_.push_back({t, open_lambda[t]});
  }
}

Point Search::start(Point point, const Vector& variance, const Vector& floor) {
  Point probe = point;
  for (Index i = problem_.settings; i < point.value.size(); ++i) {
    const double wanted = variance[coordinates_[i].term];
    if (wanted > 0 || !std::isfinite(point.value[i]))
      probe.value[i] = wanted > 0 ? -std::log(wanted) : 0;
  }
  sizes_ = objective_.prepare(probe) ? objective_.solver().sizes() : Vector::Ones(problem_.terms);
  sizes_ = (sizes_.array() > 0).select(sizes_, 1);
  for (Index i = problem_.settings; i < point.value.size(); ++i) {
    Coordinate& lambda = coordinates_[i];
    const Index t = lambda.term;
    lambda.lower = std::log(floor[t] * sizes_[t]);
    if (lambda.open && variance[t] > 0) {
      point.value[i] = std::log(sizes_[t] / problem_.weight / variance[t]);
    }
    // A lambda that is given, but lost in rounding, counts as the least that is not.
    point.value[i] = std::max(point.value[i], lambda.lower);
  }
  return point;
}

void Search::raise_ceilings(double factor) {
  for (std::size_t i = problem_.settings; i < coordinates_.size(); ++i) {
    const Index term = coordinates_[i].term;
    const bool shaped = std::any_of(
        coordinates_.begin(), coordinates_.begin() + problem_.settings,
        [term](const Coordinate& setting) { return setting.term == term && !setting.polished; });
    const double ceiling = shaped ? std::min(factor, kShapedCeiling) : factor;
    coordinates_[i].upper = std::log(ceiling * sizes_[term]);
  }
}

double Search::rounding(const Point& point) const {
  double sum = 0;
  for (Index i = problem_.settings; i < point.value.size(); ++i) {
    if (coordinates_[i].open) sum += std::exp(coordinates_[i].lower - point.value[i]);
  }
  return kFloorError * sum;
}

Mask Search::lambdas_of(Index term) const {
  Mask free(coordinates_.size(), false);
  for (std::size_t i = problem_.settings; i < free.size(); ++i) {
    free[i] = coordinates_[i].open && (term < 0 || coordinates_[i].term == term);
  }
  return free;
}

Outcome Search::newton(Point point, const Mask& free, double tolerance, double per_df,
                       double rival) {
  const Index size = point.value.size();
  Vector lower(size);
  Vector upper(size);
  for (Index i = 0; i < size; ++i) {
    lower[i] = coordinates_[i].lower;
    upper[i] = coordinates_[i].upper;
    if (free[i]) point.value[i] = std::min(point.value[i], upper[i]);
  }
  Outcome out{point, objective_.evaluate(point, free), true, Vector::Zero(problem_.terms + 1)};
  // Where rounding leaves no fit, larger lambdas do.
  for (int tries = 0; !std::isfinite(out.score.value) && out.score.too_large < 0; ++tries) {
    if (tries == most_steps_) return out;
    for (Index i = problem_.settings; i < size; ++i)
      out.point.value[i] += free[i] ? kLambdaStride : 0;
    out.score = objective_.evaluate(out.point, free);
  }
  if (!std::isfinite(out.score.value)) return out;

  TrustRegion region(coordinates_, problem_.settings, free);
  std::deque<Secant> secants;
  const bool precise = tolerance <= kLambdaTolerance;
  // The model of lambdas alone is good enough to give up on at once.
  const auto lambdas = free.begin() + problem_.settings;
  const bool shaping = std::find(free.begin(), lambdas, true) != lambdas;
  Vector softness = Vector::Ones(size);
  bool stiff = true;
  Mask pinned(problem_.settings, false);
  Mask walled(problem_.settings, false);
  for (int steps = 0;; ++steps) {
    const Vector& x = out.point.value;
    const Vector& gradient = out.score.gradient;
    if (out.score.residual_df < kLeastResidualDf) {
      lower.tail(size - problem_.settings) = x.tail(size - problem_.settings);
    }
    Matrix hessian = softness.asDiagonal() * out.score.information * softness.asDiagonal();
    // The information misses how the score levels off as a term vanishes.
    if (!precise) {
      hessian.diagonal().tail(size - problem_.settings) +=
          gradient.tail(size - problem_.settings).cwiseAbs() / kLambdaStride;
    }
    for (const Secant& secant : secants) apply_secant(secant, hessian);
    Vector down = (lower - x).cwiseMax(-region.radius()).cwiseMin(0);
    for (Index j = 0; j < problem_.settings; ++j) {
      if (coordinates_[j].span > kCostlyCover * std::exp(x[j]))
        down[j] = std::max(down[j], -kNarrowingStride);
    }
    const Vector step =
        box_step(gradient, hessian, down, (upper - x).cwiseMin(region.radius()).cwiseMax(0));
    const double gain = -step.dot(gradient + product(view(hessian), view(step)) / 2);
    out.held_back.setZero();
    for (Index j = 0; j < problem_.settings; ++j) {
      if (walled[j] && x[j] <= lower[j] + 1e-9 && gradient[j] > tolerance)
        out.held_back[coordinates_[j].term] += gradient[j];
    }
    const bool hopeless = (steps > 1 || !shaping) && out.score.value - kProspect * gain > rival;
    const bool steep = (step.head(problem_.settings).array() != 0 &&
                        gradient.head(problem_.settings).array().abs() > kSteepSlope)
                           .any();
    const double enough =
        std::max({tolerance, problem_.tolerance, per_df * out.score.term_edf.sum(),
                  precise ? std::pow(kUsualError * rounding(out.point), 2) : 0});
    if (hopeless || !(gain > enough || (stiff && steep))) return out;
    if (steps == most_steps_) {
      out.converged = gain < 1 && !(stiff && steep);
      return out;
    }

    Point next{x + step, out.point.anchor};
    const bool finer = follow(next, coordinates_, pinned);
    Score score = objective_.has_quick_gradient() ? objective_.evaluate(next, free)
                                                  : objective_.evaluate(next);
    if (score.too_large >= 0) {
      // The limit lies within this step, so its midpoint becomes the bound.
      for (Index j = 0; j < problem_.settings; ++j) {
        if (coordinates_[j].term != score.too_large || step[j] >= 0) continue;
        lower[j] = -step[j] < kShortStep ? x[j] : x[j] + step[j] / 2;
        walled[j] = true;
      }
      continue;
    }
    // Finer cells move a score a little, which must not pass for a failed step.
    if (score.design > out.score.design && score.value >= out.score.value) {
      Score again = objective_.evaluate(out.point, free);
      if (std::isfinite(again.value)) out.score = std::move(again);
    }
    // In the last steps, a score's rounding error may outweigh what its gradient shows.
    if (score.value < out.score.value + (precise ? kUsualError * rounding(next) : 0)) {
      objective_.differentiate(next, free, score);
      secants.push_back({step, score.gradient - gradient});
      for (Index i = 0; i < size; ++i) secants.back().change[i] *= free[i] ? 1 : 0;
      if (objective_.has_quick_gradient() && secants.size() > kSecants) secants.pop_front();
      if (out.score.value - score.value > gain / 2) region.widen();
      stiff = out.score.value - score.value > kStiffGain * gain &&
              step.head(problem_.settings).lpNorm<Eigen::Infinity>() < kShortStep;
      for (Index j = 0; j < problem_.settings; ++j) {
        // A short step that leaves most of a steep slope shows the same of one setting alone.
        const bool stuck = coordinates_[j].span == 0 && std::abs(step[j]) < kShortStep &&
                           step[j] * gradient[j] < 0 && std::abs(gradient[j]) > kSteepSlope &&
                           score.gradient[j] / gradient[j] > kStiffGain - 1;
        softness[j] = stiff || stuck ? softness[j] / kSoftening
                                     : std::min(1.0, softness[j] * std::sqrt(kSoftening));
      }
      // Over so long a step a vanishing term's curvature changes too much for a precise model.
      const bool leapt = precise && step.lpNorm<Eigen::Infinity>() > kLambdaStride / 2;
      if ((stiff && !precise) || leapt) secants.clear();
      out.point = std::move(next);
      out.score = std::move(score);
      continue;
    }
    stiff = false;
    // A change of anchor moves the score a little, which must not pass for a failed step.
    bool coarser = false;
    for (Index j = 0; j < next.anchor.size(); ++j) {
      if (next.anchor[j] > out.point.anchor[j]) coarser = pinned[j] = true;
    }
    if (coarser && gain < kExactLoss) continue;
    if (!region.narrow(step, score.gradient, problem_.terms + 1)) return out;
    if (finer && gain < kExactLoss) {
      const Point anchored{x, next.anchor.cwiseMin(out.point.anchor)};
      Score again = objective_.evaluate(anchored, free);
      if (!std::isfinite(again.value)) continue;
      out.point = anchored;
      out.score = std::move(again);
    }
  }
}

Outcome Search::descend(const Point& point, double rival, double slack) {
  raise_ceilings(kLivingCeiling);
  Mask free = lambdas_of(-1);
  bool stepped = problem_.settings == 0;
  for (Index j = 0; j < problem_.settings; ++j) {
    free[j] = coordinates_[j].open;
    stepped = stepped || coordinates_[j].span > 0;
  }
  const double tolerance = slack * (stepped ? kShapeTolerance : kSmoothTolerance);
  return newton(point, free, tolerance * static_cast<double>(problem_.terms),
                stepped ? slack * kTolerancePerDf : 0, rival);
}

}  // namespace basisreg
