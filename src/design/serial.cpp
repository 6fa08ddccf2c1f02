#include "design/serial.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace basisreg {

void Serial::factors(Index first, MatrixOut out) const {
  double known = 0;  // The last lag, whose factors serve again.
  double own = 0;
  double carried = 0;
  for (Index i = 0; i < out.rows(); ++i) {
    const Index row = first + i;
    if (lag[row] != known) {
      known = lag[row];
      const double correlation = std::pow(rho, known);
      own = 1 / std::sqrt(1 - correlation * correlation);
      carried = correlation * own;
    }
    out(i, 0) = weights == nullptr ? own : own * std::sqrt(weights[row]);
    out(i, 1) = weights == nullptr ? carried : carried * std::sqrt(weights[previous[row] - 1]);
  }
}

Gaps link_rows(const VectorIn& time, const int* group, const int* order, int* previous,
               double* gap) {
  Gaps out;
  Index before = 0;
  for (Index k = 0; k < time.size(); ++k) {
    const Index row = order == nullptr ? k : order[k] - 1;
    const bool linked = k > 0 && (group == nullptr || group[row] == group[before]);
    previous[row] = static_cast<int>((linked ? before : row) + 1);
    gap[row] = linked ? time[row] - time[before] : kInfinity;
    if (linked) out = {out.count + 1, std::min(out.least, gap[row]), std::max(out.most, gap[row])};
    before = row;
  }
  return out;
}

double step_score(const VectorIn& y, const VectorIn& precision, double rate) {
  // A filter holds the level's posterior for each start of the present step that is still likely.
  struct Step {
    double chance;
    double mean;
    double variance;
  };
  // A new step would stand in for a start that is less likely than this, at far less cost.
  const double least_chance = 1e-5 * rate;
  constexpr double kTwoPi = 6.283185307179586;
  std::vector<Step> steps{{1, 0, 1}};
  double score = static_cast<double>(y.size()) * std::log(kTwoPi) / 2;
  for (Index i = 0; i < y.size(); ++i) {
    const double noise = 1 / precision[i];
    double density = 0;
    for (Step& step : steps) {
      const double inverse = 1 / (step.variance + noise);
      const double error = y[i] - step.mean;
      step.chance *= std::exp(-error * error * inverse / 2) * std::sqrt(inverse);
      step.mean += step.variance * inverse * error;
      step.variance *= inverse * noise;
      density += step.chance;
    }
    if (!(density > 0)) return kInfinity;
    score -= std::log(density);
    for (Step& step : steps) step.chance *= (1 - rate) / density;
    const auto unlikely = [&](const Step& step) { return step.chance < least_chance; };
    steps.erase(std::remove_if(steps.begin(), steps.end(), unlikely), steps.end());
    steps.push_back({rate, 0, 1});
  }
  return score;
}

}  // namespace basisreg
