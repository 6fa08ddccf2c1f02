#include "serial.h"

#include <algorithm>
#include <cmath>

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

}  // namespace basisreg
