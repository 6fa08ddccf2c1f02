#include "design/survey.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace basisreg {
namespace {

// Values may be one if they agree to the first share of their size, which is a digit less than
// single precision and most files keep, and to the second share of their input's spread, so that a
// distant origin merges nothing. Whatever the spread, arithmetic moves a double by the third share.
constexpr double kRoundingOfSize = 1e-5;
constexpr double kRoundingOfSpread = 1e-4;
constexpr double kRoundingOfArithmetic = 4 * std::numeric_limits<double>::epsilon();

// The spread leaves out this share of the values at each end, which may be codes.
constexpr double kStrayShare = 0.02;

// Rounding leaves more gaps within the tolerance than up to this many times beyond. Dense values of
// a continuous input do not.
constexpr double kRoundingMargin = 100;

}  // namespace

Rounding find_rounding(const VectorIn& sorted) {
  const Index n = sorted.size();
  const auto strays = static_cast<Index>(kStrayShare * static_cast<double>(n));
  const double spread = sorted[n - 1 - strays] - sorted[strays];
  Vector values(n);
  Vector tolerances(n);
  Index runs = 0;
  Index near = 0;
  for (Index i = 0; i < n; ++i) {
    const double size = std::abs(sorted[i]);
    const double tolerance = std::max(std::min(kRoundingOfSize * size, kRoundingOfSpread * spread),
                                      kRoundingOfArithmetic * std::max(size, spread));
    const double gap = i > 0 ? sorted[i] - sorted[i - 1] : kInfinity;
    near += static_cast<Index>(gap <= kRoundingMargin * tolerance);
    if (i > 0 && gap <= tolerance) continue;
    values[runs] = sorted[i];
    tolerances[runs++] = tolerance;
  }
  return {values.head(runs), tolerances.head(runs), 2 * (n - runs) > near};
}

Vector tally_quantiles(const MatrixIn& tally, const VectorIn& shares) {
  const double count = tally.row(2).sum();
  Vector out(shares.size());
  Index k = 0;
  double passed = 0;
  for (Index j = 0; j < shares.size(); ++j) {
    const double rank = shares[j] * (count - 1);
    while (passed + tally(2, k) <= rank) passed += tally(2, k++);
    const double steps = tally(2, k) - 1;
    const double beyond = rank - passed - steps;
    if (beyond < 0) {
      out[j] = tally(0, k) + (rank - passed) / steps * (tally(1, k) - tally(0, k));
    } else {
      out[j] = tally(1, k) + (beyond > 0 ? beyond * (tally(0, k + 1) - tally(1, k)) : 0);
    }
  }
  return out;
}

}  // namespace basisreg
