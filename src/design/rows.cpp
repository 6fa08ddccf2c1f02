#include "design/rows.h"

#include <algorithm>
#include <numeric>

namespace basisreg {
namespace {

// Shorter runs meet fewer functions, and longer ones make quicker products.
constexpr Index kLocalRun = 96;
constexpr Index kPlainRun = 504;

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

Runs with_previous(const Runs& runs, const int* previous) {
  Runs out{{}, {0}};
  out.order.reserve(2 * runs.order.size());
  for (Index run = 0; run < runs.count(); ++run) {
    for (const bool lagged : {false, true}) {
      for (Index k = runs.starts[run]; k < runs.starts[run + 1]; ++k) {
        out.order.push_back(lagged ? previous[runs.order[k]] - 1 : runs.order[k]);
      }
      out.starts.push_back(static_cast<Index>(out.order.size()));
    }
  }
  return out;
}

}  // namespace

Index RowBlock::size() const {
  if (prior) return basis.size;
  if (cells.count > 0) return kOrder * cells.count;
  Index count = splines.empty() ? inputs : 1;
  for (const Spline& spline : splines) count *= spline.size();
  return count;
}

Index RowBlock::band() const {
  if (splines.empty()) return cells.count > 0 ? kOrder : size();
  Index reach = 0;
  for (auto spline = splines.rbegin(); spline != splines.rend(); ++spline)
    reach = reach * spline->size() + 3;
  return reach;
}

void Rows::sort(const MatrixIn& x, bool ordered) {
  runs = {Indices(ordered || fold != nullptr || previous != nullptr ? n : 0), {0}};
  std::iota(runs.order.begin(), runs.order.end(), 0);
  const auto before = [&](Index a, Index b) { return fold[a] < fold[b]; };
  if (fold != nullptr) std::stable_sort(runs.order.begin(), runs.order.end(), before);
  for (Index first = 0, last = n; first < n; first = last) {
    if (fold != nullptr) {
      const auto begin = runs.order.begin();
      last = std::upper_bound(begin + first, runs.order.end(), begin[first], before) - begin;
    }
    split_run(x, first, last, runs);
  }
  if (previous != nullptr) runs = with_previous(runs, previous);
}

Index Rows::count_nodes() const {
  return groups.empty() ? 0 : groups.back().node + groups.back().levels;
}

std::shared_ptr<const Graph> Rows::link_nodes(std::vector<std::pair<int, int>> links) const {
  std::vector<int> met;
  const auto link_all = [&] {
    for (std::size_t k = 1; k < met.size(); ++k) {
      for (std::size_t j = 0; j < k; ++j) {
        if (met[j] != met[k]) links.emplace_back(met[j], met[k]);
      }
    }
    met.clear();
  };
  if (likelihood && likelihood->coupling() != nullptr) {
    met.resize(count_nodes());
    std::iota(met.begin(), met.end(), 0);
    link_all();
  }
  for (Index i = 0; groups.size() * lags() > 1 && i < n; ++i) {
    for (const Group& group : groups) {
      met.push_back(static_cast<int>(group.node) + group.level[i] - 1);
      if (previous != nullptr)
        met.push_back(static_cast<int>(group.node) + group.level[previous[i] - 1] - 1);
    }
    link_all();
  }
  for (const RowBlock& block : blocks) {
    for (std::size_t k = 0; block.structure && k < block.structure->links.size(); ++k) {
      const auto first = static_cast<int>(groups[block.group].node);
      const auto [a, b] = block.structure->links[k];
      links.emplace_back(first + a, first + b);
    }
    for (Index site = 0; block.markov && site < block.markov->neighbours.cols(); ++site) {
      for (Index j = 0; j < block.markov->neighbours.rows(); ++j) {
        const int other = block.markov->neighbours(j, site);
        if (other >= 0) met.push_back(static_cast<int>(groups[block.group].node) + other);
      }
      link_all();
    }
  }
  auto graph = std::make_shared<Graph>(count_nodes(), links);
  for (const RowBlock& block : blocks) {
    for (Index site = 0; block.markov && site < block.markov->neighbours.cols(); ++site) {
      graph->leading.push_back(groups[block.group].node + site);
    }
  }
  std::sort(graph->leading.begin(), graph->leading.end());
  return graph;
}

std::shared_ptr<const Layout> Rows::lay_out(std::shared_ptr<const Graph> graph) {
  Indices widths(1 + groups.size(), 0);
  for (RowBlock& block : blocks) {
    block.first = widths[1 + block.group];
    widths[1 + block.group] += block.size();
  }
  Indices sizes;
  for (std::size_t g = 0; g < groups.size(); ++g)
    sizes.insert(sizes.end(), groups[g].levels, widths[1 + g]);
  return std::make_shared<Layout>(widths[0], sizes, std::move(graph));
}

}  // namespace basisreg
