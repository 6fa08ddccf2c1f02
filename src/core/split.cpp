#include "split.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace basisreg {
namespace {

constexpr double kNarrowest = 0.005;  // An interval of logs no wider than this is closed.
constexpr double kJump = 0.3;         // What a jump may gain, though its neighbours show no sign.

struct Gap {
  Index left;
  double length;
  double slope;
  double lower;  // The better of the scores at its ends.
  bool jumps;
};

double piece(double value, double span) { return std::floor(span / value + 1e-10); }

// The best score that one of the open intervals might hold.
double hope(const std::vector<Gap>& open, std::size_t i) {
  const Gap& gap = open[i];
  double bend = 1e-12;
  bool alone = !gap.jumps;
  for (std::size_t k = i > 0 ? i - 1 : 0; k < std::min(i + 2, open.size()); ++k) {
    if (k == i) continue;
    bend = std::max(bend, std::abs(open[k].slope - gap.slope) / (open[k].length + gap.length));
    alone = alone && (open[k].jumps || std::abs(open[k].left - gap.left) > 1);
  }
  // How far a parabola with twice the curvature seen nearby would dip below the lower end.
  const double curvature = 4 * bend;
  const double steepness = std::max(curvature * gap.length / 2 - std::abs(gap.slope), 0.0);
  double dip = steepness * steepness / (2 * curvature);
  // An interval between two jumps has no neighbour to show how it bends.
  if (alone) dip = std::max(dip, 0.1 * std::abs(gap.slope) * gap.length);
  return gap.lower - dip - (gap.jumps ? kJump : 0);
}

}  // namespace

std::optional<double> next_split(const VectorIn& values, const VectorIn& scores, double span,
                                 double enough) {
  const double least = scores.minCoeff();
  const Vector excess = (scores.array() - least).min(1e6);
  std::vector<Gap> open;
  for (Index i = 0; i + 1 < values.size(); ++i) {
    const double length = std::log(values[i + 1] / values[i]);
    if (length <= kNarrowest) continue;
    open.push_back({i, length, (excess[i + 1] - excess[i]) / length,
                    std::min(excess[i], excess[i + 1]),
                    piece(values[i], span) > piece(values[i + 1], span)});
  }
  if (open.size() < 2 || !std::isfinite(least)) return std::nullopt;

  const Gap* best = nullptr;
  double best_hope = -enough;
  for (std::size_t i = 0; i < open.size(); ++i) {
    if (const double own = hope(open, i); own < best_hope) {
      best_hope = own;
      best = &open[i];
    }
  }
  if (best == nullptr) return std::nullopt;

  const double low = values[best->left];
  const double high = values[best->left + 1];
  const double middle = std::sqrt(low) * std::sqrt(high);
  if (!best->jumps) return middle;
  const double first = piece(high, span) + 1;
  const double last = std::ceil(span / low - 1e-10) - 1;
  if (first > last) return low * (1 + 1e-7);
  return span / std::clamp(std::nearbyint(span / middle), first, last);
}

}  // namespace basisreg
