#include "engine/objective.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/solver-primal.h"
#include "linalg/runtime.h"

namespace basisreg {
namespace {

// The charge is this times the root of the cover, as a penalised complexity prior on a range is
// (Fuglstad, Simpson, Lindgren and Rue, JASA 2019). Below about one width it levels off.
constexpr double kChargeRate = 0.6;

// Sums of squares within ties are known to no better than this share of the response's.
constexpr double kSquaresPrecision = 1e-13;

// The steps in a log setting and a log lambda for central differences. Their error is about the
// square of the step, and a longer one keeps more digits where lambda is tiny.
constexpr double kSettingStep = 1e-3;
constexpr double kLambdaStep = 0.02;

// GCV rests on the residual degrees of freedom. With too few, some width makes the residuals tiny
// by chance. So each one short of this share is charged for, quadratically.
constexpr double kGcvResidualShare = 0.25;
constexpr double kGcvResidualDf = 5;

double profiled(double df, double squares) { return df > 0 ? df / 2 * std::log(squares / df) : 0; }

}  // namespace

double narrowness_charge(double cover) { return kChargeRate * std::pow(1 + cover * cover, 0.25); }

Objective::Objective(Problem& problem, Criterion criterion, std::vector<Charged> settings,
                     bool guarded, Refiner refine)
    : problem_(problem),
      criterion_(criterion),
      settings_(std::move(settings)),
      guarded_(guarded),
      refine_(std::move(refine)),
      solver_(std::make_unique<Primal>(problem)) {}

Vector Objective::lambda(const Point& point, Index response) const {
  return point.value.segment(problem_.settings + response * problem_.terms, problem_.terms)
      .array()
      .exp();
}

bool Objective::prepare(const Point& point) {
  held_.reset();
  Vector least = lambda(point, 0);
  for (Index r = 1; r < problem_.responses; ++r) least = least.cwiseMin(lambda(point, r));
  const Shapes shapes{point.value.head(problem_.settings), point.anchor};
  Prepared prepared = solver_->prepare(shapes, least);
  if (prepared.built == Built::kDone && refine_(shapes.settings)) {
    ++design_;
    solver_ = std::make_unique<Primal>(problem_);
    prepared = solver_->prepare(shapes, least);
  }
  if (prepared.built == Built::kNotLowRank) {
    solver_ = dual_solver(problem_);
    prepared = solver_->prepare(shapes, least);
  }
  too_large_ = prepared.built == Built::kTooLarge ? prepared.term : -1;
  return prepared.built == Built::kDone;
}

// Rows that share their inputs may share their noise, as in a bootstrap, a join or repeated
// readings. The scatter within ties then understates the noise, and only a curve through every
// distinct row seems to fit. So the variance between ties may be estimated apart from that within.
Objective::Profiled Objective::likelihood(const Solution& solution, Index response) const {
  const double df = problem_.n - solution.unpenalised;
  const double tied = problem_.ties.df;
  const bool sharing = tied > 0 && df - tied >= 1 && std::isfinite(problem_.ties.toll[response]);
  // Copies have no scatter at all, and a curve through them must gain nothing by that.
  const double least = sharing ? kSquaresPrecision * solver_->total(response) : 0;
  const double rounding = problem_.rounding[response];
  const double squares = solution.minimum + rounding + least;
  const double known = problem_.variance;
  if (known > 0) return {(squares / known + df * (std::log(known) - 1)) / 2, df, df * known, false};
  const Profiled pooled{profiled(df, squares), df, squares, false};
  if (!sharing) return pooled;
  const double within = problem_.ties.squares[response] + rounding * tied / df + least;
  const double between = squares - within;
  if (between / (df - tied) <= within / tied) return pooled;
  const double apart =
      profiled(df - tied, between) + profiled(tied, within) + problem_.ties.toll[response];
  return apart < pooled.value ? Profiled{apart, df - tied, between, true} : pooled;
}

double Objective::validation(const Solution& solution, Index response, bool shared) const {
  const double rounding = problem_.rounding[response];
  const double known = problem_.variance;
  if (criterion_ != Criterion::kGcv) {
    return known > 0 ? solution.held_out / (2 * known)
                     : profiled(problem_.n, solution.held_out + rounding);
  }
  const double n = problem_.n - (shared ? problem_.ties.df : 0);
  const double rss = solution.rss - (shared ? problem_.ties.squares[response] : 0);
  const double left = n - solution.edf;
  if (!(left > 0)) return std::numeric_limits<double>::infinity();
  const double room = n - solution.unpenalised;
  const double needed = std::min(room / 2, std::max(kGcvResidualDf, kGcvResidualShare * room));
  const double shortfall = guarded_ ? std::max(0.0, needed / left - 1) : 0;
  // At a variance of the deviance over n, this has the slopes of the deviance's GCV.
  const double fit = known > 0 ? rss / (2 * known) : profiled(n, std::max(rss, 0.0) + rounding);
  return fit + n * std::log(n / left) + n * shortfall * shortfall;
}

Score Objective::score(const Point& point, Criterion criterion, const Mask* free) {
  poll();
  ++evaluations_;
  Score out;
  if (!prepare(point)) {
    out.too_large = too_large_;
    return out;
  }
  Wanted wanted;
  wanted.leave_one_out = criterion == Criterion::kLoo;
  wanted.folds = criterion == Criterion::kKfold;
  if (free != nullptr) {
    const auto lambdas = free->begin() + problem_.settings;
    wanted.slopes = true;
    wanted.setting_slopes = std::find(free->begin(), lambdas, true) != lambdas;
    out.gradient = Vector::Zero(point.value.size());
    out.information = Matrix::Zero(point.value.size(), point.value.size());
  }
  out.value = 0;
  out.design = design_;
  out.residual_df = problem_.n;
  out.term_edf = Vector::Zero(problem_.terms);
  out.variances.resize(problem_.responses);
  for (Index r = 0; r < problem_.responses; ++r) {
    Solution solution;
    if (!solver_->solve(lambda(point, r), r, wanted, solution)) return {};
    const Profiled fit = likelihood(solution, r);
    out.value += criterion == Criterion::kReml ? fit.value + solution.log_det / 2
                                               : validation(solution, r, problem_.ties.df > 0);
    out.misfit += fit.value;
    out.variances[r] = fit.squares / fit.df;
    out.shared = out.shared || fit.shared;
    out.residual_df = std::min(out.residual_df, problem_.n - solution.edf);
    if (solution.term_edf.size() > 0) out.term_edf = out.term_edf.cwiseMax(solution.term_edf);
    if (free != nullptr) add_slopes(solution, fit, r, out);
    if (point.anchor.size() > 0) add_amplitudes(solution, fit, lambda(point, r), r, out);
    if (problem_.responses == 1) held_.emplace(point, std::move(solution));
  }
  add_charges(point, out);
  if (!std::isfinite(out.value) || !out.gradient.allFinite()) return {};
  return out;
}

Vector Objective::variance_falls(const Solution& solution, const Profiled& fit) const {
  return solution.gains * (problem_.variance > 0 ? 0 : 1 / fit.squares);
}

// The gradient of the marginal likelihood, and its average information (Gilmour, Thompson and
// Cullis, Biometrics 1995), with the noise variance profiled out unless it is known.
void Objective::add_slopes(const Solution& solution, const Profiled& fit, Index response,
                           Score& to) const {
  const double precision = fit.df / fit.squares;
  const Index count = solution.traces.size();
  const Vector& relative = to.falls = variance_falls(solution, fit);
  const auto place = [&](Index j) {
    return j < problem_.settings ? j : j + response * problem_.terms;
  };
  for (Index j = 0; j < count; ++j) {
    to.gradient[place(j)] += (solution.traces[j] - precision * solution.gains[j]) / 2;
    for (Index k = 0; k < count; ++k) {
      to.information(place(k), place(j)) +=
          precision / 2 * (solution.curvature(k, j) - solution.gains[j] * relative[k]);
    }
  }
}

// A wide grid with huge coefficients can fit as well as a narrower one, but swings wildly just
// beyond the data. So while its width is being chosen, its prior standard deviation has a
// half-Cauchy prior, whose scale is the standard deviation of the response.
void Objective::add_amplitudes(const Solution& solution, const Profiled& fit, const Vector& lambda,
                               Index response, Score& to) const {
  const Index shapes = problem_.settings;
  const Vector sizes = solver_->sizes();
  const Vector relative = variance_falls(solution, fit);
  const double total = solver_->total(response) + problem_.rounding[response];
  const auto place = [&](Index j) { return j < shapes ? j : j + response * problem_.terms; };
  for (Index first = 0; first < shapes; ++first) {
    const Index t = settings_[first].term;
    const bool repeated =
        first > 0 && settings_[first - 1].stepped && settings_[first - 1].term == t;
    if (!settings_[first].stepped || repeated || fit.df <= 0) continue;
    const double ratio = sizes[t] / lambda[t] * fit.squares / fit.df / total;
    to.amplitude += std::log1p(ratio);
    to.value += std::log1p(ratio);
    if (to.gradient.size() == 0) continue;
    const double share = ratio / (1 + ratio);
    for (Index j = 0; j < solution.gains.size(); ++j) {
      const bool own = j < shapes && settings_[j].term == t;
      to.gradient[place(j)] += share * ((own ? solution.growth[j] / sizes[t] : 0) - relative[j]);
    }
    to.gradient[place(shapes + t)] -= share;
    to.information(place(shapes + t), place(shapes + t)) += share * (1 - share);
  }
}

void Objective::add_charges(const Point& point, Score& to) const {
  for (Index j = 0; j < problem_.settings; ++j) {
    if (settings_[j].odds) {
      const double proportion = 1 / (1 + std::exp(-point.value[j]));
      to.value -= std::log(proportion * (1 - proportion));
      if (to.gradient.size() == 0) continue;
      to.gradient[j] += 2 * proportion - 1;
      to.information(j, j) += 2 * proportion * (1 - proportion);
    }
    if (settings_[j].extent == 0) continue;
    const double cover = settings_[j].extent * std::exp(-point.value[j]);
    const double charge = narrowness_charge(cover);
    to.value += charge;
    if (to.gradient.size() == 0) continue;
    const double share = cover * cover / (1 + cover * cover);
    to.gradient[j] -= charge * share / 2;
    to.information(j, j) += charge * share * (1 - 0.75 * share);
  }
}

Score Objective::evaluate(const Point& point) { return score(point, criterion_, nullptr); }

Score Objective::evaluate(const Point& point, const Mask& free) {
  Score out = score(point, criterion_, has_quick_gradient() ? &free : nullptr);
  if (std::isfinite(out.value)) differentiate(point, free, out);
  return out;
}

// Cross-validation is differenced, and borrows the information of the marginal likelihood.
void Objective::differentiate(const Point& point, const Mask& free, Score& score) {
  if (score.gradient.size() > 0) return;
  Score likely = this->score(point, Criterion::kReml, &free);
  const Index size = point.value.size();
  const bool found = likely.gradient.size() > 0;
  score.gradient = found && has_quick_gradient() ? likely.gradient : Vector::Zero(size);
  score.information = found ? likely.information : Matrix::Identity(size, size);
  for (Index j = size - 1; j >= 0 && !has_quick_gradient(); --j) {
    if (!free[j]) continue;
    Point near = point;
    const double step = j < problem_.settings ? kSettingStep : kLambdaStep;
    near.value[j] += step;
    const double above = evaluate(near).value;
    near.value[j] -= 2 * step;
    const double slope = (above - evaluate(near).value) / (2 * step);
    if (std::isfinite(slope)) score.gradient[j] = slope;
  }
}

std::vector<Solution> Objective::fitted(const Point& point) {
  const auto* primal = dynamic_cast<const Primal*>(solver_.get());
  if (primal != nullptr && held_ && held_->first.value == point.value &&
      held_->first.anchor == point.anchor) {
    held_->second.fitted = problem_.design->describe(primal->mode(), 0);
    return {held_->second};
  }
  std::vector<Solution> out(problem_.responses);
  Wanted wanted;
  wanted.fitted = true;
  for (Index r = 0; r < problem_.responses; ++r) {
    if (!prepare(point) || !solver_->solve(lambda(point, r), r, wanted, out[r])) return {};
  }
  return out;
}

std::pair<double, double> Objective::variance(const Solution& solution, Index response) const {
  const Profiled fit = likelihood(solution, response);
  return {fit.df > 0 ? fit.squares / fit.df : 1, fit.df};
}

}  // namespace basisreg
