// The end of a search: scans of lambdas and widths, on the exact bases.
#include <algorithm>
#include <cmath>

#include "engine/search.h"

namespace basisreg {
namespace {

// Scans multiply the cover by about this, and stop after this many steps that gain nothing.
constexpr double kScanRatio = 1.12;
constexpr int kScanPatience = 2;
// A thorough scan is more patient, unless it trails by this much. Up to this cover, a tiny lambda
// makes a basis act as a polynomial, with minima of its own, so the scan tries all lambdas too.
constexpr int kThoroughPatience = 12;
constexpr double kPolynomialCover = 8;
constexpr double kHopeless = 6;

// The next width of a scan. Once the steps are long enough, it divides the span.
double next_width(double log_width, double span, int direction) {
  const double cover = span * std::exp(-log_width);
  double next = cover * std::pow(kScanRatio, direction);
  const double whole = direction > 0 ? std::floor(cover + 1e-6) + 1 : std::ceil(cover - 1e-6) - 1;
  if ((next - whole) * direction > 0) next = std::round(next);
  return std::log(span / next);
}

}  // namespace

// Cross-validation can have several minima in a lambda, so its whole range is tried.
void Search::scan_lambdas(Point& point, const Mask& free) {
  constexpr double kStep = 2;
  constexpr double kCeiling = 10;
  for (Index i = problem_.settings; i < point.value.size(); ++i) {
    if (!free[i]) continue;
    double least = objective_.evaluate(point).value;
    Point trial = point;
    // As lambda falls, the misfit stays above that at the floor, and the rest of the score rises.
    trial.value[i] = coordinates_[i].lower;
    const Score floor = objective_.has_quick_gradient() ? objective_.evaluate(trial) : Score();
    const double misfit = std::isfinite(floor.value) ? floor.misfit - rounding(trial) : -kInfinity;
    trial.value[i] = std::log(kCeiling * sizes_[coordinates_[i].term]);
    for (; trial.value[i] > coordinates_[i].lower; trial.value[i] -= kStep) {
      const Score score = objective_.evaluate(trial);
      if (score.value + rounding(trial) < least - kLambdaTolerance) {
        least = score.value;
        point = trial;
      }
      const bool beaten = score.value - score.misfit + misfit > least;
      if (std::isfinite(score.value) && (score.residual_df < 1 || beaten)) break;
    }
  }
}

Outcome Search::profile(const Point& point, Index term, bool thorough, double rival) {
  raise_ceilings(kVanishedCeiling);
  Point start = point;
  if (thorough) scan_lambdas(start, lambdas_of(term));
  return newton(start, lambdas_of(term), kScanTolerance, 0, rival);
}

void Search::scan_width(Index j, int direction, bool thorough, Outcome& best) {
  const Coordinate& width = coordinates_[j];
  Point point = best.point;
  for (int idle = 0; idle < (thorough ? kThoroughPatience : kScanPatience);) {
    point.value[j] = next_width(point.value[j], width.span, direction);
    if (point.value[j] < width.lower || point.value[j] > width.upper) return;
    const bool polynomial = thorough && point.value[j] > std::log(width.span / kPolynomialCover);
    const Outcome tried =
        profile(point, width.term, polynomial, thorough ? kInfinity : best.score.value);
    if (!std::isfinite(tried.score.value)) return;
    point = tried.point;
    const double excess = tried.score.value + rounding(tried.point) - best.score.value;
    idle = excess < -kScanTolerance ? 0 : idle + 1;
    if (thorough && excess > kHopeless) idle += kThoroughPatience / kScanPatience;
    if (excess < -kScanTolerance) best = tried;
  }
}

// With almost no noise the very place of the centres matters, so a width need not divide the span.
void Search::scan_fractions(Point point, Outcome& best) {
  constexpr double kStep = 0.02;
  constexpr int kSteps = 15;
  // The widths that are tried do not depend on where rounding left the relaxed one.
  const double span = std::log(coordinates_[0].span);
  const double middle = span + kStep * std::round((point.value[0] - span) / kStep);
  const double needed = best.score.value - kExactLoss;
  for (int k = -kSteps; k <= kSteps; ++k) {
    point.value[0] = middle + k * kStep;
    if (point.value[0] < coordinates_[0].lower) continue;
    const Outcome tried = profile(point, 0, false);
    if (tried.score.value < std::min(needed, best.score.value)) best = tried;
  }
}

Outcome Search::settle(Point point, double relaxed, bool thorough) {
  // Below this cover, whole fractions of the span are too far apart to stand for a width.
  constexpr double kLeastWholeCover = 1.5;
  raise_ceilings(kVanishedCeiling);
  point.anchor.resize(0);
  const Point unrounded = point;
  Indices stepped;
  for (Index j = 0; j < problem_.settings; ++j) {
    const Coordinate& width = coordinates_[j];
    if (width.span == 0 || !width.open) continue;
    stepped.push_back(j);
    const double cover = width.span * std::exp(-point.value[j]);
    if (cover < kLeastWholeCover) continue;
    Point whole = point;
    whole.value[j] = std::log(width.span / std::round(cover));
    if (whole.value[j] >= width.lower) point = whole;
  }
  // Rounding a cover up may have crossed a limit of size.
  for (int tries = 0; tries < most_steps_ && !objective_.prepare(point); ++tries) {
    const Index term = objective_.evaluate(point).too_large;
    for (const Index j : stepped) {
      if (coordinates_[j].term != term) continue;
      point.value[j] = next_width(point.value[j], coordinates_[j].span, -1);
    }
  }
  Mask lambdas = lambdas_of(-1);
  if (thorough) scan_lambdas(point, lambdas);
  for (Index j = 0; j < problem_.settings; ++j) {
    lambdas[j] = coordinates_[j].open && coordinates_[j].polished;
  }
  const double tolerance =
      stepped.size() > 1 ? kScanTolerance * static_cast<double>(problem_.terms) : kLambdaTolerance;
  Outcome best = newton(point, lambdas, tolerance, stepped.size() > 1 ? kLambdaPerDf : 0);
  if (!std::isfinite(best.score.value)) return best;

  // A basis that uses nearly all its functions is the likeliest to need more.
  objective_.prepare(best.point);
  const Vector used = best.score.term_edf.cwiseQuotient(objective_.solver().counts());
  std::stable_sort(stepped.begin(), stepped.end(), [&](Index a, Index b) {
    return used[coordinates_[a].term] > used[coordinates_[b].term];
  });
  constexpr double kNearlyAll = 0.6;
  // The score ripples from one whole cover to the next, and a lone curve is cheap to scan.
  const std::vector<Penalty>& blocks = problem_.design->penalties();
  const bool lone = problem_.terms == 1 && stepped.size() == 1 &&
                    (problem_.settings == 1 || coordinates_[1].polished) &&
                    std::all_of(blocks.begin(), blocks.end(),
                                [](const Penalty& block) { return block.node < 0; });
  const double before = best.score.value;
  for (const Index j : stepped) {
    const bool lacking = lone || (best.score.value > relaxed + kExactLoss &&
                                  (used[coordinates_[j].term] > kNearlyAll || problem_.terms == 1));
    if (thorough) scan_width(j, -1, true, best);
    if (thorough || lacking) scan_width(j, 1, thorough, best);
  }
  if (lone && best.score.value > relaxed + kHopeless) scan_fractions(unrounded, best);
  return best.score.value < before ? newton(best.point, lambdas, tolerance) : best;
}

}  // namespace basisreg
