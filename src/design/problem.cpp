#include "design/problem.h"

#include <algorithm>
#include <numeric>

#include "linalg/product.h"
#include "linalg/qr.h"

namespace basisreg {
namespace {

// Shorter runs meet fewer functions, and longer ones make quicker products.
constexpr Index kLocalRun = 96;
constexpr Index kPlainRun = 512;

// Halves a run along its longest side until it is short.
void split_run(const MatrixIn& x, Index first, Index last, Runs& runs) {
  if (last - first <= (x.cols() > 0 ? kLocalRun : kPlainRun)) {
    runs.starts.push_back(last);
    return;
  }
  const auto begin = runs.order.begin();
  const Index middle = (first + last) / 2;
  Index longest = -1;
  double length = 0;
  for (Index j = 0; j < x.cols(); ++j) {
    const auto ends = std::minmax_element(begin + first, begin + last,
                                          [&](Index a, Index b) { return x(a, j) < x(b, j); });
    if (x(*ends.second, j) - x(*ends.first, j) <= length) continue;
    length = x(*ends.second, j) - x(*ends.first, j);
    longest = j;
  }
  if (longest >= 0) {
    std::nth_element(begin + first, begin + middle, begin + last,
                     [&](Index a, Index b) { return x(a, longest) < x(b, longest); });
  }
  split_run(x, first, middle, runs);
  split_run(x, middle, last, runs);
}

}  // namespace

void Problem::add_gram_times(std::size_t c, const MatrixIn& u, MatrixOut out) const {
  const Carrier& own = carriers[c];
  for (const Panel& panel : own.panels) {
    const auto part = u.middleRows(panel.first - own.first, panel.size);
    if (panel.gram.size() == 0) {
      out.middleRows(panel.first, panel.size) += part;
    } else {
      add_product(1, view(panel.gram), view(part), out.middleRows(panel.first, panel.size));
    }
  }
  const Index above = carriers[0].nodes;
  // The block of `cross` between two carriers, or two runs of them, for one level or all.
  const auto link = [&](Index row, Index rows, Index column, Index columns) {
    return cross.block(row - above, column, rows, columns);
  };
  const Index after = own.first + own.nodes;
  Index global = 0;
  for (std::size_t t = 0; t < carriers.size(); ++t) {
    const Carrier& other = carriers[t];
    if (t < c && !other.local) global += other.nodes;
    if (t == c || !own.local || !other.local) continue;
    for (Index level = 0; level < levels; ++level) {
      const Index mine = level * own.seen;
      const Index theirs = other.first + level * other.seen;
      add_product(1,
                  t > c ? link(theirs, other.seen, own.first_seen, own.seen)
                        : link(own.first + mine, own.seen, other.first_seen, other.seen).t(),
                  view(u.middleRows(mine, own.seen)), out.middleRows(theirs, other.seen));
    }
  }
  if (global > 0) {
    add_product(1, link(own.first, own.nodes, 0, global).t(), view(u), out.topRows(global));
  }
  if (!own.local && after < nodes()) {
    add_product(1, link(after, nodes() - after, own.first_seen, own.seen), view(u),
                out.bottomRows(nodes() - after));
  }
}

Runs group_rows(Index n, const std::vector<const int*>& labels, const MatrixIn& x) {
  Runs runs{Indices(n), {0}};
  std::iota(runs.order.begin(), runs.order.end(), 0);
  const auto before = [&](Index a, Index b) {
    for (const int* label : labels) {
      if (label[a] != label[b]) return label[a] < label[b];
    }
    return false;
  };
  if (!labels.empty()) std::stable_sort(runs.order.begin(), runs.order.end(), before);
  for (Index first = 0, last = 1; first < n; first = last++) {
    while (last < n && !before(runs.order[first], runs.order[last])) ++last;
    split_run(x, first, last, runs);
  }
  return runs;
}

void orthonormalise(Matrix& x, Matrix& y, const Vector& scale) {
  if (scale.size() > 0) {
    x = scale.asDiagonal() * x;
    y = scale.asDiagonal() * y;
  }
  Indices kept;
  x = factor_independent(x, kept).thin_q();
  add_product(-1, view(x), view(product(view(x).t(), view(y))), y);
  if (scale.size() > 0) x = scale.cwiseInverse().asDiagonal() * x;
}

}  // namespace basisreg
