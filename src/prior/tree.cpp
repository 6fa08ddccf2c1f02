#include "prior/tree.h"

#include <algorithm>

#include "linalg/runtime.h"

namespace basisreg {
namespace {

constexpr Index kDeepest = 64;  // No tree has more levels.
constexpr Index kTreeTasks = 64;
constexpr double kFlopsPerPlacing = 100;

// Lengths within this share of each other are tied, so that rounding does not decide.
constexpr double kTied = 1e-6;

struct Placed {
  Site site;
  Index row;
};

// The number of nodes under one, itself included, in a tree of n.
Index subtree_size(Index node, Index n) {
  Index size = 0;
  for (Index width = 1; node < n; node = 2 * node + 1, width *= 2)
    size += std::min(width, n - node);
  return size;
}

// Puts the most central site first, then the `left` lowest along the longest side. Rows break ties.
void split_sites(Placed* first, Placed* last, Index left) {
  Box box{first->site, first->site};
  std::for_each(first, last, [&](const Placed& one) { box.include({one.site, one.site}); });
  Box middle{};
  for (Index a = 0; a < kMostInputs; ++a) {
    middle.low[a] = middle.high[a] = (box.low[a] + box.high[a]) / 2;
  }
  std::pair<double, Index> best{kInfinity, 0};
  Placed* central = first;
  for (Placed* one = first; one != last; ++one) {
    const std::pair<double, Index> own{middle.squared_distance({one->site, one->site}), one->row};
    if (own.first < best.first * (1 - kTied) ||
        (own.first <= best.first * (1 + kTied) && own.second < best.second)) {
      best = own;
      central = one;
    }
  }
  std::swap(*first, *central);
  const Index axis = box.longest();
  std::nth_element(first + 1, first + 1 + left, last, [axis](const Placed& a, const Placed& b) {
    return a.site[axis] < b.site[axis] || (a.site[axis] == b.site[axis] && a.row < b.row);
  });
}

}  // namespace

Index Box::longest() const {
  Index best = 0;
  for (Index a = 1; a < kMostInputs; ++a) {
    if (high[a] - low[a] > (high[best] - low[best]) * (1 + kTied)) best = a;
  }
  return best;
}

void Box::include(const Box& other) {
  for (Index a = 0; a < kMostInputs; ++a) {
    low[a] = std::min(low[a], other.low[a]);
    high[a] = std::max(high[a], other.high[a]);
  }
}

double Box::squared_distance(const Box& other) const {
  const auto along = [&](Index a) {
    const double gap = std::max(low[a], other.low[a]) - std::min(high[a], other.high[a]);
    return 0.5 * gap * (gap + std::abs(gap));
  };
  return along(0) + along(1) + along(2);
}

Site site_of(const MatrixIn& x, Index row) {
  Site point{};
  for (Index a = 0; a < x.cols(); ++a) point[a] = x(row, a);
  return point;
}

Indices tree_order(const MatrixIn& x) {
  const Index n = x.rows();
  std::vector<Placed> sites(n);
  for (Index i = 0; i < n; ++i) sites[i] = {site_of(x, i), i};
  Indices order(n);
  Indices start(n);
  for (Index level = 0; level < n; level = 2 * level + 1) {
    const Index count = std::min(level + 1, n - level);
    const Index tasks = std::min(count, kTreeTasks);
    const double flops = kFlopsPerPlacing * static_cast<double>(n) / static_cast<double>(tasks);
    parallel_for(tasks, flops, [&](Index task) {
      for (Index k = count * task / tasks; k < count * (task + 1) / tasks; ++k) {
        const Index node = level + k;
        const Index left = subtree_size(2 * node + 1, n);
        Placed* first = &sites[start[node]];
        split_sites(first, first + subtree_size(node, n), left);
        order[node] = first->row;
        if (2 * node + 1 < n) start[2 * node + 1] = start[node] + 1;
        if (2 * node + 2 < n) start[2 * node + 2] = start[node] + 1 + left;
      }
    });
  }
  return order;
}

Tree::Tree(const MatrixIn& x) : nodes_(x.rows()) {
  for (Index i = 0; i < size(); ++i) {
    const Site site = site_of(x, i);
    nodes_[i] = {site, {site, site}};
  }
  for (Index i = size() - 1; i > 0; --i) nodes_[(i - 1) / 2].box.include(nodes_[i].box);
}

void Tree::nearest(const Box& box, Index end, Index count, const Indices& skipped,
                   Found& found) const {
  found.clear();
  double worst = kInfinity;
  std::array<std::pair<double, Index>, kDeepest> waiting{};
  for (Index depth = end > 0 && count > 0 ? 1 : 0; depth > 0;) {
    const auto [reach, node] = waiting[--depth];
    if (reach >= worst) continue;
    const double distance = box.squared_distance({nodes_[node].site, nodes_[node].site});
    if (distance < worst && !std::binary_search(skipped.begin(), skipped.end(), node)) {
      if (static_cast<Index>(found.size()) < count) found.emplace_back();
      auto place = found.end() - 1;
      for (; place != found.begin() && place[-1].first > distance; --place) *place = place[-1];
      *place = {distance, node};
      if (static_cast<Index>(found.size()) == count) worst = found.back().first;
    }
    const Index before = depth;
    for (Index child = 2 * node + 1; child < std::min(2 * node + 3, end); ++child) {
      waiting[depth++] = {box.squared_distance(nodes_[child].box), child};
    }
    if (depth == before + 2 && waiting[before].first < waiting[before + 1].first) {
      std::swap(waiting[before], waiting[before + 1]);
    }
  }
  std::reverse(found.begin(), found.end());
}

Index Tree::count_within(const Box& box, Index most) const {
  Index count = 0;
  std::array<Index, kDeepest> waiting{};
  for (Index depth = 1; depth > 0 && count <= most;) {
    const Index node = waiting[--depth];
    if (node >= size() || box.squared_distance(nodes_[node].box) > 0) continue;
    if (box.squared_distance({nodes_[node].site, nodes_[node].site}) == 0) ++count;
    waiting[depth++] = 2 * node + 1;
    waiting[depth++] = 2 * node + 2;
  }
  return count;
}

}  // namespace basisreg
