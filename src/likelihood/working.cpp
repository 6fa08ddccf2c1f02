#include "likelihood/working.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "design/columns.h"

namespace basisreg {
namespace {

// Under separation a weight falls by a factor of e in each round. Near a maximum none does by this.
constexpr double kFalling = 0.7;

constexpr double kLeast = std::numeric_limits<double>::epsilon();

// y log(y / mean), which is 0 at y = 0.
double divergence(double y, double mean) { return y > 0 ? y * std::log(y / mean) : 0; }

}  // namespace

double canonical_working(Canonical link, const VectorIn& predictor, const double* observed,
                         const double* weights, double* means, double* information, double* score) {
  const auto add = [&](Index first, Index count, Weighted block, double* deviance) {
    for (Index i = first; i < first + count; ++i) {
      const double y = observed[i];
      const double weight = block.weights[i - first];
      const double odds = std::max(std::exp(predictor[i]), kLeast);
      if (link == Canonical::kLog) {
        means[i] = odds;
        information[i] = weight * odds;
        *deviance += 2 * weight * (divergence(y, odds) - (y - odds));
        score[i] = weight * (y - odds);
        continue;
      }
      const double failure = 1 / (1 + std::min(odds, 1 / kLeast));
      const double success = std::min(odds, 1 / kLeast) * failure;
      means[i] = success;
      information[i] = weight * success * failure;
      *deviance += 2 * weight * (divergence(y, success) + divergence(1 - y, failure));
      score[i] = weight * (y * failure - (1 - y) * success);
    }
  };
  return sum_rows({{}, weights, predictor.size(), {}}, 1, 200, add)[0];
}

Vector working_sums(Index rows, Working now, Working last, double growth) {
  const auto add = [&](Index first, Index count, Weighted /*block*/, double* sums) {
    const auto at = [&](const double* values) {
      return Eigen::Map<const Eigen::ArrayXd>(values + first, count);
    };
    const auto weights = at(now.weights);
    const Eigen::ArrayXd before = growth * at(last.weights);
    const Eigen::ArrayXd moves = at(now.predictor) - at(last.predictor);
    sums[0] += weights.sum();
    sums[1] += (at(now.score).square() / weights).sum();
    sums[2] += 2 * ((weights - before) * ((weights - before) / (weights + before))).sum();
    sums[3] += static_cast<double>((weights < kFalling * before).count());
    sums[4] += static_cast<double>((kFalling * weights > before).count());
    sums[5] += (at(last.weights) * moves.square()).sum();
    sums[6] += (at(last.score) * moves).sum();
  };
  return sum_rows({{}, nullptr, rows, {}}, 7, 40, add);
}

}  // namespace basisreg
