#include "working.h"

#include "columns.h"

namespace basisreg {
namespace {

// Under separation a weight falls by a factor of e in each round. Near a maximum none does by this.
constexpr double kFalling = 0.7;

}  // namespace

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
