#include "likelihood/concordance.h"

#include <algorithm>
#include <vector>

namespace basisreg {

// A Fenwick tree holds the weights of the rows at risk, by rank, as time runs down.
double concordance(const VectorIn& event, const VectorIn& weights, const int* first,
                   const int* last, const int* rank) {
  // At each time: the censored rows enter, its events are compared, they enter, and rows leave.
  enum Step : int { kLeave = 0, kEnterEvent, kCompare, kEnter, kSteps };
  const Index n = event.size();
  std::vector<std::pair<Index, Index>> steps;
  for (Index i = 0; i < n; ++i) {
    if (first[i] > last[i]) continue;
    const Index end = Index{kSteps} * last[i];
    steps.emplace_back(end + (event[i] > 0 ? kEnterEvent : kEnter), i);
    if (event[i] > 0) steps.emplace_back(end + kCompare, i);
    steps.emplace_back(Index{kSteps} * first[i] + kLeave, i);
  }
  std::sort(steps.rbegin(), steps.rend());
  std::vector<double> tree(n + 1, 0);
  const auto up_to = [&](Index k) {
    double sum = 0;
    for (; k > 0; k -= k & -k) sum += tree[k];
    return sum;
  };
  double agreeing = 0;
  double pairs = 0;
  for (const auto& [key, i] : steps) {
    if (key % kSteps == kCompare) {
      agreeing += weights[i] * (up_to(rank[i] - 1) + up_to(rank[i])) / 2;
      pairs += weights[i] * up_to(n);
      continue;
    }
    for (Index k = rank[i]; k <= n; k += k & -k)
      tree[k] += key % kSteps == kLeave ? -weights[i] : weights[i];
  }
  return agreeing / pairs;
}

}  // namespace basisreg
