#include "engine/saddlepoint.h"

#include <algorithm>
#include <cmath>

namespace basisreg {
namespace {

// The ends of the interval that holds the saddlepoint may differ in size by 1e16, and this many
// halvings still leave it all its digits.
constexpr int kSaddleHalvings = 110;

// Within this many standard deviations of the mean the formula nears 0 / 0. The skewness gives its
// limit.
constexpr double kNearMean = 1e-3;

}  // namespace

double positive_chance(const Vector& weights, const Vector& df) {
  const Eigen::ArrayXd a = (df.array() > 0).select(weights.array(), 0);
  if (a.minCoeff() >= 0) return 1;
  if (a.maxCoeff() <= 0) return 0;
  double low = 0.5 / a.minCoeff();
  double high = 0.5 / a.maxCoeff();
  for (int step = 0; step < kSaddleHalvings; ++step) {
    const double middle = (low + high) / 2;
    ((df.array() * a / (1 - 2 * middle * a)).sum() > 0 ? high : low) = middle;
  }
  const double z = (low + high) / 2;
  const double squares = (df.array() * (-2 * z * a).log1p()).sum();
  const double w = std::copysign(std::sqrt(std::max(squares, 0.0)), z);
  const double sd = std::sqrt(2 * (df.array() * (a / (1 - 2 * z * a)).square()).sum());
  const double bend = std::abs(w) > kNearMean ? std::log(z * sd / w) / w
                                              : 8 * (df.array() * (a / sd).cube()).sum() / 6;
  return std::erfc((w + bend) / std::sqrt(2.0)) / 2;
}

}  // namespace basisreg
