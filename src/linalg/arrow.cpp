#include "linalg/arrow.h"

#include <cmath>
#include <utility>

#include "linalg/cholesky.h"
#include "linalg/product.h"
#include "linalg/simd.h"

namespace basisreg {
namespace {

// A column is dependent if the others leave less than the first share of its square. Sums of
// squares cannot resolve much less. The second share is added to each, so that a factor exists.
constexpr double kDependentShare = 1e-10;
constexpr double kProbingRidge = 1e-12;

// Calls visit(row of the panel, other node) for a node itself and each of its later neighbours.
template <typename Visit>
void for_blocks(const Layout& layout, Index node, const Visit& visit) {
  visit(layout.global, node);
  for (Index k = layout.graph->starts[node]; k < layout.graph->starts[node + 1]; ++k) {
    visit(layout.rows[k], layout.graph->neighbours[k]);
  }
}

template <typename Square>
void add_transpose(Square square) {
  for (Index j = 0; j < square.cols(); ++j) {
    for (Index i = 0; i <= j; ++i) square(i, j) = square(j, i) = square(i, j) + square(j, i);
  }
}

}  // namespace

Layout::Layout(Index global_size, const Indices& sizes, std::shared_ptr<const Graph> links)
    : global(global_size), graph(std::move(links)), first{global}, offsets{global * global} {
  for (Index node = 0; node < nodes(); ++node) {
    Index height = global + sizes[node];
    for (Index k = graph->starts[node]; k < graph->starts[node + 1]; ++k) {
      rows.push_back(height);
      height += sizes[graph->neighbours[k]];
    }
    heights.push_back(height);
    first.push_back(first.back() + sizes[node]);
    offsets.push_back(offsets.back() + height * sizes[node]);
  }
}

Vector Arrow::diagonal() const {
  Vector out(layout->size());
  out.head(layout->global) = corner().diagonal();
  for (Index node = 0; node < layout->nodes(); ++node) {
    for (Index j = 0; j < layout->size(node); ++j) {
      out[layout->first[node] + j] = values[entry(node, j, node, j)];
    }
  }
  return out;
}

void Arrow::add_diagonal(const Vector& added) {
  corner().diagonal() += added.head(layout->global);
  for (Index node = 0; node < layout->nodes(); ++node) {
    for (Index j = 0; j < layout->size(node); ++j) {
      values[entry(node, j, node, j)] += added[layout->first[node] + j];
    }
  }
}

void Arrow::scale(const Vector& multiples) {
  for (Index node = 0; node < layout->nodes(); ++node) {
    panel(node) *= multiples.segment(layout->first[node], layout->size(node)).asDiagonal();
    for_blocks(*layout, node, [&](Index row, Index other) {
      panel(node).middleRows(row, layout->size(other)).array().colwise() *=
          multiples.segment(layout->first[other], layout->size(other)).array();
    });
  }
}

void Arrow::symmetrise() {
  add_transpose(corner());
  for (Index node = 0; node < layout->nodes(); ++node) {
    add_transpose(panel(node).middleRows(layout->global, layout->size(node)));
  }
}

Vector Arrow::times(const VectorIn& x) const {
  const Index g = layout->global;
  Vector out = Vector::Zero(x.size());
  if (x.isZero(0)) return out;
  add_product(1, view(corner()), view(x.head(g)), out.head(g));
  for (Index node = 0; node < layout->nodes(); ++node) {
    for (Index j = 0; j < layout->size(node); ++j) {
      const double* own = values.data() + column(node, g + j);
      const Index place = layout->first[node] + j;
      const double multiple = x[place];
      double sum = 0;
      const auto add = [&](Index row, Index first, Index count, bool mirrored) {
        for (Index i = 0; i < count; ++i) {
          sum += own[row + i] * x[first + i];
          if (mirrored) out[first + i] += own[row + i] * multiple;
        }
      };
      add(0, 0, g, true);
      for_blocks(*layout, node, [&](Index row, Index other) {
        add(row, layout->first[other], layout->size(other), other != node);
      });
      out[place] += sum;
    }
  }
  return out;
}

Analysis::Analysis(const Layout& layout) : first(layout.first) {
  Indices sizes(layout.nodes());
  for (Index node = 0; node < layout.nodes(); ++node) sizes[node] = layout.size(node);
  Indices begins;
  shape = Supernodes::analyse(*layout.graph, sizes, begins);
  for (Index node = 0; node < layout.nodes(); ++node) {
    for (Index j = 0; j < sizes[node]; ++j) {
      columns.push_back(begins[node] + j);
      for_blocks(layout, node, [&](Index row, Index other) {
        for (Index i = 0; i < (other == node ? j + 1 : sizes[other]); ++i) {
          const Index a = begins[other] + i;
          const Index b = begins[node] + j;
          entries.push_back({layout.offsets[node] + j * layout.heights[node] + row + i,
                             shape.find(std::max(a, b), std::min(a, b)),
                             static_cast<int>(first[other] + i),
                             static_cast<int>(first[node] + j)});
        }
      });
    }
  }
}

bool ArrowFactor::factor(const Arrow& a, const Vector& kept) {
  layout_ = a.layout;
  std::shared_ptr<const Analysis>& last = layout_->graph->analysis;
  if (!last || last->first != layout_->first) last = std::make_shared<Analysis>(*layout_);
  analysis_ = last;
  kept_ = kept;
  const Index g = layout_->global;
  sparse_.setZero(supernodes().entries());
  for (const Analysis::Entry& entry : analysis_->entries) {
    const bool both = kept[entry.row] * kept[entry.column] > 0;
    sparse_[entry.sparse] = both ? a.values[entry.arrow] : entry.row == entry.column ? 1 : 0;
  }
  if (!factor_supernodes(supernodes(), sparse_.data())) return false;

  coupling_.resize(g, supernodes().size());
  for (Index node = 0; node < layout_->nodes(); ++node) {
    for (Index j = 0; j < layout_->size(node); ++j) {
      const Index place = layout_->first[node] + j;
      coupling_.col(columns()[place - g]) =
          kept[place] * a.panel(node).col(j).head(g).cwiseProduct(kept.head(g));
    }
  }
  solve_forward(supernodes(), sparse_.data(), coupling_);

  Matrix lower(g, g);
  copy(view(a.corner()).t(), lower);
  for (Index j = 0; j < g; ++j) {
    if (kept[j] > 0) continue;
    lower.row(j).setZero();
    lower.col(j) = Vector::Unit(g, j);
  }
  add_product(-1, view(coupling_), view(coupling_).t(), lower, kLowerResult);
  if (!cholesky(lower)) return false;
  invert_upper(view(lower).t(), global_root_);
  global_root_.diagonal().array() *= kept.head(g).array();
  return true;
}

Vector ArrowFactor::pivots() const {
  const Index g = layout_->global;
  Vector out(layout_->size());
  for (Index j = 0; j < g; ++j) out[j] = kept_[j] > 0 ? 1 / global_root_(j, j) : 1;
  for (Index k = 0; k < supernodes().size(); ++k) {
    out[g + k] = sparse_[supernodes().find(columns()[k], columns()[k])];
  }
  return out;
}

Matrix ArrowFactor::whiten(const MatrixIn& b) const {
  const Index g = layout_->global;
  Matrix out = Matrix::Zero(b.rows(), b.cols());
  auto local = out.rightCols(supernodes().size());
  for (Index k = 0; k < supernodes().size(); ++k)
    local.col(columns()[k]) = kept_[g + k] * b.col(g + k);
  solve_forward(supernodes(), sparse_.data(), local);
  Matrix left = b.leftCols(g).transpose();
  add_product(-1, view(coupling_), view(local).t(), left);
  add_product(1, view(left).t(), view(global_root_), out.leftCols(g), kUpperRight);
  return out;
}

Vector ArrowFactor::unwhiten(Vector white) const {
  const Index g = layout_->global;
  Vector out = Vector::Zero(white.size());
  add_product(1, view(global_root_), view(white.head(g)), out.head(g));
  add_product(-1, view(coupling_).t(), view(out.head(g)), white.tail(supernodes().size()));
  solve_backward(supernodes(), sparse_.data(),
                 Eigen::Map<Matrix>(white.data() + g, 1, supernodes().size()));
  for (Index k = 0; k < supernodes().size(); ++k) out[g + k] = white[g + columns()[k]];
  return out;
}

Matrix ArrowFactor::local_root() const {
  Matrix out = Matrix::Zero(coupling_.rows(), coupling_.cols());
  add_product(-1, view(global_root_).t(), view(coupling_), out);
  solve_backward(supernodes(), sparse_.data(), out);
  return out;
}

Matrix ArrowFactor::root() const {
  const Index g = layout_->global;
  const Matrix local = local_root();
  Matrix out(layout_->size(), g);
  out.topRows(g) = global_root_;
  for (Index k = 0; k < supernodes().size(); ++k) out.row(g + k) = local.col(columns()[k]);
  return out;
}

void ArrowFactor::invert(Arrow& out, bool whole) const {
  const Index g = layout_->global;
  out.layout = layout_;
  out.values.resize(layout_->offsets.back());
  if (whole) {
    outer_gram(view(global_root_), out.corner(), kUpperLeft);
  } else {
    Vector squares = Vector::Zero(g);
    for (Index j = 0; j < g; ++j)
      kernels().add_squares(j + 1, 0, &global_root_(0, j), squares.data());
    out.corner().diagonal() = squares;
  }
  const Matrix local = local_root();
  const Vector own = selected_inverse(supernodes(), sparse_.data());
  for (const Analysis::Entry& entry : analysis_->entries) {
    out.values[entry.arrow] =
        kept_[entry.row] * own[entry.sparse] +
        local.col(columns()[entry.row - g]).dot(local.col(columns()[entry.column - g]));
  }
  const Matrix border = product(view(global_root_), view(local), kUpperLeft);
  for (Index node = 0; node < layout_->nodes(); ++node) {
    auto panel = out.panel(node);
    for (Index j = 0; j < panel.cols(); ++j) {
      panel.col(j).head(g) = border.col(columns()[layout_->first[node] + j - g]);
      for (Index i = 0; i < j; ++i) panel(g + j, i) = panel(g + i, j);
    }
  }
}

Indices dependent_places(Arrow a, const Vector& tested) {
  const Vector squares = a.diagonal();
  const Vector kept = (squares.array() > 0).select(tested, 0);
  // Without a tested node, nothing past the last tested place needs a factor.
  Index size = kept.size();
  if (!kept.tail(size - a.layout->global).any()) {
    while (size > 0 && kept[size - 1] == 0) --size;
    Arrow head(std::make_shared<Layout>(size, Indices(), std::make_shared<Graph>()));
    head.corner() = a.corner().topLeftCorner(size, size);
    a = std::move(head);
  }
  a.add_diagonal(kProbingRidge * squares);
  ArrowFactor factor;
  // Rounding in very long sums may take more than the ridge.
  for (double more = 1; !factor.factor(a, kept.head(size)); more *= 10) {
    if (more * kProbingRidge > 1) return {};
    a.add_diagonal(more * kProbingRidge * squares);
  }
  const Vector pivots = factor.pivots();
  Indices dropped;
  for (Index j = 0; j < tested.size(); ++j) {
    if (tested[j] == 0) continue;
    if (kept[j] == 0 || pivots[j] * pivots[j] < kDependentShare * squares[j]) dropped.push_back(j);
  }
  return dropped;
}

}  // namespace basisreg
