// The pattern of a sparse factor: an order of its nodes, and the supernodes that follow from it.
#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>
#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "linalg/supernodal.h"

namespace basisreg {
namespace {

// A supernode may hold this share of zeros, since dense kernels are that much quicker.
constexpr double kPaddingShare = 0.15;

// `limits$numbers` on the R side.
constexpr Index kMostFill = 200000000;

// Approximate minimum degree (Amestoy, Davis and Duff, SIAM Journal on Matrix Analysis 17, 1996).
Indices minimum_degree_order(const Graph& graph) {
  Indices order(graph.nodes());
  std::iota(order.begin(), order.end(), 0);
  if (graph.neighbours.empty()) return order;
  Eigen::SparseMatrix<double> lower(graph.nodes(), graph.nodes());
  lower.reserve(graph.nodes() + static_cast<Index>(graph.neighbours.size()));
  for (Index v = 0; v < graph.nodes(); ++v) {
    lower.startVec(v);
    lower.insertBack(v, v) = 1;
    for (Index k = graph.starts[v]; k < graph.starts[v + 1]; ++k) {
      lower.insertBack(graph.neighbours[k], v) = 1;
    }
  }
  lower.finalize();
  Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, int> found;
  Eigen::AMDOrdering<int>()(lower.selfadjointView<Eigen::Lower>(), found);
  std::copy_n(found.indices().data(), graph.nodes(), order.begin());
  return order;
}

// Levels whose rows are scattered over a field have few links, so minimum degree would take them
// first, and join sites that lie far apart. This order takes the leading nodes first.
Indices leading_order(const Graph& graph) {
  std::vector<int> place(graph.nodes(), -1);
  for (std::size_t k = 0; k < graph.leading.size(); ++k)
    place[graph.leading[k]] = static_cast<int>(k);
  std::vector<std::pair<int, int>> links;
  for (const Index v : graph.leading) {
    for (Index k = graph.starts[v]; k < graph.starts[v + 1]; ++k) {
      if (place[graph.neighbours[k]] >= 0) links.emplace_back(place[v], place[graph.neighbours[k]]);
    }
  }
  Indices order = minimum_degree_order(Graph(static_cast<Index>(graph.leading.size()), links));
  for (Index& v : order) v = graph.leading[v];
  for (Index v = 0; v < graph.nodes(); ++v) {
    if (place[v] < 0) order.push_back(v);
  }
  return order;
}

// What follows from an order of the nodes. All is by their place in it.
struct Elimination {
  Indices order;
  Indices begins{0};                    // The first column of each, and their number.
  std::vector<std::vector<int>> later;  // The later nodes that each is linked to by its turn.
  double flops = kInfinity;             // Infinite if it was given up.
};

// It is given up past a limit on the fill, or on the flops.
Elimination eliminate(const Graph& graph, const Indices& sizes, Indices order, double most_flops) {
  Elimination out;
  out.order = std::move(order);
  Indices rank(graph.nodes());
  for (Index k = 0; k < graph.nodes(); ++k) {
    rank[out.order[k]] = k;
    out.begins.push_back(out.begins.back() + sizes[out.order[k]]);
  }
  std::vector<std::vector<int>>& later = out.later;
  later.resize(graph.nodes());
  for (Index v = 0; v < graph.nodes(); ++v) {
    for (Index k = graph.starts[v]; k < graph.starts[v + 1]; ++k) {
      const auto [low, high] = std::minmax(rank[v], rank[graph.neighbours[k]]);
      later[low].push_back(static_cast<int>(high));
    }
  }
  for (std::vector<int>& own : later) std::sort(own.begin(), own.end());
  std::vector<int> merged;
  Index fill = 0;
  double flops = 0;
  for (Index k = 0; k < graph.nodes(); ++k) {
    const std::vector<int>& own = later[k];
    Index depth = 0;
    for (const int other : own) depth += sizes[out.order[other]];
    fill += sizes[out.order[k]] * depth;
    flops += static_cast<double>(sizes[out.order[k]] * depth * depth);
    if (fill > kMostFill || flops > most_flops) return {};
    if (own.size() < 2) continue;
    std::vector<int>& parent = later[own[0]];
    merged.clear();
    std::set_union(parent.begin(), parent.end(), own.begin() + 1, own.end(),
                   std::back_inserter(merged));
    if (merged.size() > parent.size()) parent = merged;
  }
  out.flops = flops;
  return out;
}

Elimination cheapest_elimination(const Graph& graph, const Indices& sizes) {
  Elimination best = eliminate(graph, sizes, minimum_degree_order(graph), kInfinity);
  if (!graph.leading.empty() && static_cast<Index>(graph.leading.size()) < graph.nodes()) {
    Elimination other = eliminate(graph, sizes, leading_order(graph), best.flops);
    if (other.flops < best.flops) best = std::move(other);
  }
  if (best.flops == kInfinity) throw std::length_error("The sparse factor is too large.");
  return best;
}

}  // namespace

Graph::Graph(Index nodes, const std::vector<std::pair<int, int>>& links) {
  // Two counting sorts: by the later node, and then by the earlier.
  Indices ends(nodes + 1, 0);
  for (const auto& [a, b] : links) ++ends[std::max(a, b) + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<int> earlier(links.size());
  for (const auto& [a, b] : links) earlier[ends[std::max(a, b)]++] = std::min(a, b);
  const auto for_distinct = [&](const auto& visit) {
    Indices last(nodes, -1);
    for (Index high = 0, k = 0; high < nodes; ++high) {
      for (; k < ends[high]; ++k) {
        if (earlier[k] != high && std::exchange(last[earlier[k]], high) != high) {
          visit(earlier[k], high);
        }
      }
    }
  };
  starts.assign(nodes + 1, 0);
  for_distinct([&](Index low, Index /*high*/) { ++starts[low + 1]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  neighbours.resize(starts.back());
  Indices next = starts;
  for_distinct([&](Index low, Index high) { neighbours[next[low]++] = high; });
}

Supernodes::Supernodes(Indices first_columns, Indices first_rows, Indices all_rows)
    : first(std::move(first_columns)), starts(std::move(first_rows)), rows(std::move(all_rows)) {
  for (Index s = 0; s < count(); ++s) {
    offsets.push_back(offsets.back() + width(s) * height(s));
    owner.insert(owner.end(), width(s), s);
  }
}

Supernodes Supernodes::analyse(const Graph& graph, const Indices& sizes, Indices& columns) {
  const Index nodes = graph.nodes();
  const Elimination found = cheapest_elimination(graph, sizes);
  const Indices& begins = found.begins;
  const std::vector<std::vector<int>>& later = found.later;
  columns.resize(nodes);
  for (Index k = 0; k < nodes; ++k) columns[found.order[k]] = begins[k];
  const auto depth = [&](Index k) {
    Index sum = 0;
    for (const int other : later[k]) sum += begins[other + 1] - begins[other];
    return sum;
  };
  Indices first{0};
  Indices starts{0};
  Indices rows;
  Index zeros = 0;
  for (Index k = 0; k < nodes; ++k) {
    const Index width = begins[k + 1] - first.back();
    if (!later[k].empty() && later[k][0] == k + 1) {
      const Index next = begins[k + 2] - begins[k + 1];
      const Index beneath = depth(k + 1);
      zeros += width * (next + beneath - depth(k));
      const Index merged = (width + next) * ((width + next) / 2 + beneath);
      if (static_cast<double>(zeros) <= kPaddingShare * static_cast<double>(merged)) continue;
    }
    zeros = 0;
    if (width == 0) continue;
    for (Index row = first.back(); row < begins[k + 1]; ++row) rows.push_back(row);
    for (const int other : later[k]) {
      for (Index row = begins[other]; row < begins[other + 1]; ++row) rows.push_back(row);
    }
    first.push_back(begins[k + 1]);
    starts.push_back(static_cast<Index>(rows.size()));
  }
  return {std::move(first), std::move(starts), std::move(rows)};
}

Index Supernodes::find(Index row, Index column) const {
  const Index s = owner[column];
  const Index start = offsets[s] + (column - first[s]) * height(s);
  if (row < first[s + 1]) return start + row - first[s];
  const Index* end = rows.data() + starts[s + 1];
  const Index* found = std::lower_bound(below(s), end, row);
  return found == end || *found != row ? -1 : start + width(s) + (found - below(s));
}

}  // namespace basisreg
