#include "engine/series.h"

#include "design/columns.h"
#include "engine/bends.h"

namespace basisreg {
namespace {

// The steps of the scans, in the log of the stiffness and in atanh(rho). Two minima are further
// apart than that.
constexpr double kStiffnessStep = 2.5;
constexpr double kRhoStep = 0.7;

// A search ends when the best point's neighbours are within this much log likelihood of it, or this
// share of a step.
constexpr double kFlatScores = 0.2;
constexpr double kClosestShare = 0.04;

// A stiffness is in units of the weight per knot. This little lets a curve through every row, and
// the fourth power of the number of knots leaves a line, unless the rows are lost in its rounding.
constexpr double kLeastStiffness = 1e-4;
constexpr double kMostStiffness = 1e11;

// The degrees of freedom are differenced over this step in the log stiffness. They may exceed their
// cap by the same share.
constexpr double kEdfStep = 0.02;

constexpr double kFullTurn = 6.283185307179586;

struct Tried {
  double at;
  double score;
};

// The least of a function between two ends, from a scan and parabolas through its best points.
template <class Score>
Tried scan_minimum(const Score& score, double from, double to, double step) {
  std::vector<Tried> tried;
  const auto count = static_cast<Index>(std::ceil((to - from) / step)) + 1;
  const Vector places = Vector::LinSpaced(count, from, to);
  for (Index k = 0; k < count; ++k) tried.push_back({places[k], score(places[k])});
  const auto lower = [](const Tried& a, const Tried& b) { return a.score < b.score; };
  while (tried.size() > 2) {
    const auto best = std::min_element(tried.begin(), tried.end(), lower);
    const auto middle = std::clamp(best, tried.begin() + 1, tried.end() - 2);
    const Tried a = middle[-1], b = middle[0], c = middle[1];
    const double left = best == tried.begin() ? 0 : best->at - best[-1].at;
    const double right = best + 1 == tried.end() ? 0 : best[1].at - best->at;
    const double rise = std::max(a.score, c.score) - best->score;
    if (!(rise > kFlatScores) || std::max(left, right) < kClosestShare * step) break;
    const double slope = (b.score - a.score) / (b.at - a.at);
    const double bend = ((c.score - b.score) / (c.at - b.at) - slope) / (c.at - a.at);
    double move = (a.at + b.at - slope / bend) / 2 - best->at;
    // A parabola that hardly moves, or that leaves the neighbours, says nothing of the wider side.
    const bool inside = bend > 0 && move > -left && move < right;
    if (!inside || std::abs(move) < kClosestShare * step / 2) {
      move = right > left ? right / 4 : -left / 4;
    }
    const double at = best->at + move;
    tried.insert(move < 0 ? best : best + 1, {at, score(at)});
  }
  return *std::min_element(tried.begin(), tried.end(), lower);
}

// The normal equations. Row i of a matrix is held from column first_[i] on, at origin_[i] + column.
class SeriesEquations {
 public:
  SeriesEquations(const SeriesRows& series, const VectorIn& knots)
      : series_(series), values_(4, series.y.size()), start_(series.y.size()) {
    const Spline spline(knots, 0, 1, false);
    size_ = spline.size() * series.levels;
    for (Index j = 0; j < size_; ++j) first_.push_back(j - std::min<Index>(j % spline.size(), 3));
    for (Index i = 0; i < series.y.size(); ++i) {
      double position = 0;
      const Index k = spline.locate(series.x[i], position);
      values_.col(i) = spline.values(k, position);
      start_[i] = (series.level[i] - 1) * spline.size() + k;
    }
    for (Index i = 0; i < series.y.size(); ++i) {
      const auto [low, high] = std::minmax(start_[i], start_[before(i)]);
      for (Index j = high; j < high + 4; ++j) first_[j] = std::min(first_[j], low);
    }
    Index entries = 0;
    for (Index j = 0; j < size_; ++j) {
      origin_.push_back(entries - first_[j]);
      entries += j - first_[j] + 1;
    }
    penalty_ = gram_ = Vector::Zero(entries);
    set_prior(knots, band_sums(spline, 1, Vector(), Vector(), Vector()).bends);
  }

  void set_rho(double rho) {
    Serial noise = series_.noise;
    noise.rho = rho;
    factors_.resize(series_.y.size(), 2);
    noise.factors(0, factors_);
    log_weight_ = 2 * log_sum(factors_.col(0));
    const Vector white = whiten(series_.y);
    total_ = white.squaredNorm();
    gram_.setZero();
    cross_.setZero(size_);
    for (Index i = 0; i < white.size(); ++i) {
      const Four own = factors_(i, 0) * values_.col(i);
      const Four carried = -factors_(i, 1) * values_.col(before(i));
      const Index here = start_[i];
      const Index there = start_[before(i)];
      cross_.segment<4>(here) += white[i] * own;
      add_lower(gram_, here, own, here, own);
      if (rho == 0) continue;
      cross_.segment<4>(there) += white[i] * carried;
      add_lower(gram_, there, carried, there, carried);
      add_lower(gram_, here, own, there, carried);
      add_lower(gram_, there, carried, here, own);
    }
  }

  // Factors the equations as l d l', and solves l for the right side.
  double score(double log_stiffness) {
    factor_ = gram_ + std::exp(log_stiffness) * penalty_;
    solved_ = cross_;
    inverse_.resize(size_);
    for (Index i = 0; i < size_; ++i) {
      double* row = factor_.data() + origin_[i];
      for (Index j = first_[i] + 1; j < i; ++j) {
        const double* other = factor_.data() + origin_[j];
        for (Index k = std::max(first_[i], first_[j]); k < j; ++k) row[j] -= row[k] * other[k];
      }
      double pivot = row[i];
      double left = solved_[i];
      for (Index j = first_[i]; j < i; ++j) {
        const double multiple = row[j] * inverse_[j];
        pivot -= multiple * row[j];
        left -= multiple * solved_[j];
        row[j] = multiple;
      }
      if (!(pivot > 0)) return log_det_ = kInfinity;
      inverse_[i] = 1 / pivot;
      solved_[i] = left;
    }
    const auto bends = static_cast<double>(size_ - 2 * series_.levels);
    log_det_ = -log_sum(inverse_) - log_prior_ - bends * log_stiffness;
    const double left = total_ - solved_.cwiseAbs2().dot(inverse_);
    const double minimum = std::max(left, total_ / kMostStiffness);
    const auto df = static_cast<double>(series_.y.size() - 2 * series_.levels);
    return (df * (1 + std::log(kFullTurn * minimum / df)) + log_det_ - log_weight_) / 2;
  }

  // That of the bends, which is the fall in the log determinant.
  double edf(double log_stiffness) {
    score(log_stiffness - kEdfStep / 2);
    const double rougher = log_det_;
    score(log_stiffness + kEdfStep / 2);
    return (rougher - log_det_) / kEdfStep;
  }

  // Those of the last score.
  Vector residuals() const {
    Vector coefficients = solved_.cwiseProduct(inverse_);
    for (Index i = size_ - 1; i > 0; --i) {
      for (Index j = first_[i]; j < i; ++j) {
        coefficients[j] -= factor_[origin_[i] + j] * coefficients[i];
      }
    }
    Vector out = series_.y;
    for (Index i = 0; i < out.size(); ++i) {
      out[i] -= values_.col(i).dot(coefficients.segment<4>(start_[i]));
    }
    return out;
  }

  Vector whiten(const VectorIn& x) const {
    Vector out = factors_.col(0).cwiseProduct(x);
    for (Index i = 0; i < x.size(); ++i) out[i] -= factors_(i, 1) * x[before(i)];
    return out;
  }

 private:
  Index before(Index i) const { return series_.noise.previous[i] - 1; }

  // Adds what a b' has on and below the diagonal, when they start at this row and column.
  template <class Values>
  void add_lower(Vector& to, Index row, const Values& a, Index column, const Values& b) const {
    for (Index i = 0; i < a.size(); ++i) {
      const Index count = std::min<Index>(b.size(), row + i - column + 1);
      for (Index j = 0; j < count; ++j) to[origin_[row + i] + column + j] += a[i] * b[j];
    }
  }

  // The bends are independent, with precisions as in Spline::inner_products(). The prior is flat in
  // a curve's height and in its slope times the spread of an even input, as that of a term is.
  void set_prior(const VectorIn& knots, const Matrix& bends) {
    const Index last = knots.size() - 1;
    const double density = static_cast<double>(series_.y.size()) / static_cast<double>(size_);
    Vector logged(last + 1);
    for (Index j = 0; j <= last; ++j) {
      const double span = knots[std::min(j + 1, last)] - knots[std::max<Index>(j - 1, 0)];
      // The trapezoid rule halves the weight of an end, whose span is one interval.
      const double weight = density * span * span / (j == 0 || j == last ? 2 : 4);
      const Eigen::Vector3d root = bends.col(j) * (std::sqrt(weight) / static_cast<double>(last));
      for (Index at = j; at < size_; at += last + 3) add_lower(penalty_, at, root, at, root);
      logged[j] = root[2] * root[2];
    }
    const double line = 3 / knots[1] / std::sqrt(12.0);
    log_prior_ = static_cast<double>(series_.levels) * (log_sum(logged) + 2 * std::log(line));
  }

  const SeriesRows& series_;
  Eigen::Matrix4Xd values_;  // Of each row's four functions,
  Indices start_;            // and the place of the first.
  Index size_ = 0;
  Indices first_;
  Indices origin_;
  Matrix factors_;
  Vector gram_, penalty_, factor_, cross_, solved_, inverse_;
  double total_ = 0, log_weight_ = 0, log_prior_ = 0, log_det_ = 0;
};

}  // namespace

SeriesFit fit_series(const SeriesRows& series, const VectorIn& knots, double most_rho,
                     double most_edf) {
  SeriesEquations equations(series, knots);
  const double stiffest = std::min(4 * std::log(knots.size()) + 3, std::log(kMostStiffness));
  const auto best_stiffness = [&](double rho) {
    equations.set_rho(rho);
    const auto score = [&](double at) { return equations.score(at); };
    Tried best = scan_minimum(score, std::log(kLeastStiffness), stiffest, kStiffnessStep);
    // The degrees of freedom fall no faster than the fourth root of the stiffness.
    while (most_edf < kInfinity && best.at < stiffest) {
      const double excess = std::log(equations.edf(best.at) / most_edf);
      if (!(excess > kEdfStep)) break;
      best.at += 4 * excess;
      best.score = score(best.at);
    }
    return best;
  };
  const auto profile = [&](double at) { return best_stiffness(std::tanh(at)).score; };
  const double rho =
      most_rho > 0 ? std::tanh(scan_minimum(profile, 0, std::atanh(most_rho), kRhoStep).at) : 0;
  const double stiffness = best_stiffness(rho).at;
  const double score = equations.score(stiffness);
  const Vector residuals = equations.residuals();
  return {score, rho, std::exp(stiffness), residuals, equations.whiten(residuals)};
}

}  // namespace basisreg
