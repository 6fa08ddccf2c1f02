#include "linalg/sort.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace basisreg {
namespace {

// Fewer values than this are sorted sooner by comparisons.
constexpr Index kFewestDealt = 24;

// Values that stay together through so many deals are spread over too many scales for more to help.
constexpr int kMostDeals = 4;

// A bucket sort, with as many equal buckets as there are values.
void deal(Eigen::Map<Vector> x, int deals) {
  const Index n = x.size();
  if (n < kFewestDealt || deals == kMostDeals) return std::sort(x.data(), x.data() + n);
  const double lowest = x.minCoeff();
  const double highest = x.maxCoeff();
  if (lowest == highest) return;
  const double scale = static_cast<double>(n - 1) / (highest - lowest);
  if (scale == 0 || scale == kInfinity) return deal(x, kMostDeals);
  const auto bucket = [&](double value) { return static_cast<Index>((value - lowest) * scale); };
  Indices next(n + 1);
  for (Index i = 0; i < n; ++i) ++next[bucket(x[i]) + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  const Vector values = x;
  for (Index i = 0; i < n; ++i) x[next[bucket(values[i])]++] = values[i];
  // Crowded buckets are dealt again. No other value is far from its place.
  for (Index k = 0, first = 0; k < n; first = next[k++]) {
    if (next[k] - first >= kFewestDealt) deal({&x[first], next[k] - first}, deals + 1);
  }
  for (Index i = 1; i < n; ++i) {
    const double value = x[i];
    Index place = i;
    for (; place > 0 && x[place - 1] > value; --place) x[place] = x[place - 1];
    x[place] = value;
  }
}

}  // namespace

Vector sorted(Vector x) {
  const auto is_number = [](double value) { return !std::isnan(value); };
  deal({x.data(), std::partition(x.data(), x.data() + x.size(), is_number) - x.data()}, 0);
  return x;
}

Vector sorted_distinct(Vector x) {
  x = sorted(std::move(x));
  return x.head(std::unique(x.data(), x.data() + x.size()) - x.data());
}

}  // namespace basisreg
