#include "design/maps.h"

#include <algorithm>
#include <utility>

namespace basisreg {

Maps::Maps(Rows& rows, std::shared_ptr<const Layout> raw) : segments_(1 + rows.groups.size()) {
  const bool coupled = rows.likelihood && rows.likelihood->coupling() != nullptr;
  Indices widths(segments_.size(), 0);
  for (RowBlock& block : rows.blocks) {
    const Matrix* map = block.map.size() > 0 ? &block.map : nullptr;
    Penalty& penalty = block.penalty;
    penalty.size = map == nullptr ? block.size() : map->cols();
    penalty.first = widths[1 + block.group];
    widths[1 + block.group] += penalty.size;
    identity_ = identity_ && map == nullptr;
    std::vector<Segment>& own = segments_[1 + block.group];
    if (map != nullptr || own.empty() || own.back().map != nullptr) {
      own.push_back({map,
                     {block.first, penalty.first},
                     {0, 0},
                     rows.lags() > 1 || coupled ? block.size() : block.band()});
    }
    own.back().size[kRaw] += block.size();
    own.back().size[kCoefficients] += penalty.size;
  }
  Indices sizes;
  for (std::size_t g = 0; g < rows.groups.size(); ++g) {
    groups_.insert(groups_.end(), rows.groups[g].levels, static_cast<Index>(g));
    sizes.insert(sizes.end(), rows.groups[g].levels, widths[1 + g]);
  }
  layouts_[kCoefficients] =
      identity_ ? raw : std::make_shared<Layout>(widths[0], sizes, raw->graph);
  layouts_[kRaw] = std::move(raw);
  for (RowBlock& block : rows.blocks) {
    if (block.group < 0) continue;
    Penalty& penalty = block.penalty;
    penalty.node = rows.groups[block.group].node;
    penalty.levels = rows.groups[block.group].levels;
    penalty.step = widths[1 + block.group];
    penalty.first += layout()->first[penalty.node];
  }
}

void Maps::turn_rows(const std::vector<Segment>& segments, View from, Side to, MatrixOut out) {
  for (const Segment& segment : segments) {
    const View own = from.block(segment.first[1 - to], 0, segment.size[1 - to], from.cols);
    auto turned = out.middleRows(segment.first[to], segment.size[to]);
    if (segment.map == nullptr) {
      copy(own, turned);
    } else {
      add_product(1, to == kRaw ? view(*segment.map) : view(*segment.map).t(), own, turned);
    }
  }
}

void Maps::turn_columns(const std::vector<Segment>& segments, View from, Side to, MatrixOut out) {
  for (const Segment& segment : segments) {
    const View own = from.block(0, segment.first[1 - to], from.rows, segment.size[1 - to]);
    auto turned = out.middleCols(segment.first[to], segment.size[to]);
    if (segment.map == nullptr) {
      copy(own, turned);
    } else {
      add_product(1, own, to == kRaw ? view(*segment.map).t() : view(*segment.map), turned);
    }
  }
}

void Maps::turn_block(const Segment& segment, View from, Side to, MatrixOut out) {
  // The band is taken in panels of so many rows, which fill the kernels' registers.
  constexpr Index kPanel = 24;
  if (segment.map == nullptr) return copy(from, out);
  const View map = view(*segment.map);
  Matrix half = to == kRaw ? product(map, from) : Matrix::Zero(map.rows, map.cols);
  const Index step = 2 * segment.band < map.rows ? std::max(kPanel, segment.band) : map.rows;
  for (Index i = 0; i < map.rows; i += step) {
    const Index rows = std::min(step, map.rows - i);
    const Index first = std::max<Index>(i - segment.band, 0);
    const Index width = std::min(i + rows + (to == kRaw ? 0 : segment.band), map.rows) - first;
    const View near = map.block(first, 0, width, map.cols);
    if (to == kRaw) {
      add_product(1, view(half.middleRows(i, rows)), near.t(), out.block(i, first, rows, width));
    } else {
      add_product(1, from.block(i, first, rows, width), near, half.middleRows(i, rows));
    }
  }
  if (to == kCoefficients) add_product(1, map.t(), view(half), out, kLowerResult);
}

void Maps::turn_corner(View from, Side to, MatrixOut out) const {
  std::vector<Segment> earlier;
  for (const Segment& segment : segments_[0]) {
    const Index first = segment.first[1 - to];
    const Index size = segment.size[1 - to];
    auto rows = out.middleRows(segment.first[to], segment.size[to]);
    turn_block(segment, from.block(first, first, size, size), to,
               rows.middleCols(segment.first[to], segment.size[to]));
    Matrix half = Matrix::Zero(rows.rows(), first);
    Segment own = segment;
    own.first[to] = 0;
    turn_rows({own}, from.block(0, 0, from.rows, first), to, half);
    turn_columns(earlier, view(half), to, rows);
    earlier.push_back(segment);
  }
  mirror_lower(out);
}

Matrix Maps::apply(const MatrixIn& x, Side to) const {
  if (identity_) return x;
  const Layout& before = *layouts_[1 - to];
  const Layout& after = *layouts_[to];
  Matrix out = Matrix::Zero(after.size(), x.cols());
  turn_rows(segments_[0], view(x), to, out);
  for (Index node = 0; node < after.nodes(); ++node) {
    turn_rows(segments(node), view(x.middleRows(before.first[node], before.size(node))), to,
              out.middleRows(after.first[node], after.size(node)));
  }
  return out;
}

Arrow Maps::apply(const Arrow& a, Side to) const {
  if (identity_) return a;
  const Layout& before = *layouts_[1 - to];
  const Layout& after = *layouts_[to];
  Arrow out(layouts_[to]);
  turn_corner(view(a.corner()), to, out.corner());
  Matrix half;
  const Graph& graph = *after.graph;
  for (Index node = 0; node < after.nodes(); ++node) {
    half.setZero(before.heights[node], after.size(node));
    turn_columns(segments(node), view(a.panel(node)), to, half);
    auto panel = out.panel(node);
    const auto turn = [&](Index other, Index from, Index row) {
      turn_rows(segments(other), view(half.middleRows(from, before.size(other))), to,
                panel.middleRows(row, after.size(other)));
    };
    turn_rows(segments_[0], view(half), to, panel);
    turn(node, before.global, after.global);
    for (Index k = graph.starts[node]; k < graph.starts[node + 1]; ++k) {
      turn(graph.neighbours[k], before.rows[k], after.rows[k]);
    }
  }
  return out;
}

Vector Maps::coefficients(const VectorIn& b) const {
  Arrow identity(layouts_[kRaw]);
  identity.add_diagonal(Vector::Ones(b.size()));
  ArrowFactor factor;
  factor.factor(from_raw(identity), Vector::Ones(layout()->size()));
  return factor.solve(from_raw(b));
}

}  // namespace basisreg
