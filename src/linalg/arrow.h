// Symmetric matrices shaped like an arrow, as the normal equations of grouped data are.
//
// Global columns meet all others. The rest come in nodes, one for each level of each group, and two
// nodes meet only where a graph links them. A vector holds the global entries and then each node's.
#ifndef BASISREG_LINALG_ARROW_H
#define BASISREG_LINALG_ARROW_H

#include <algorithm>
#include <memory>
#include <vector>

#include "linalg/supernodal.h"
#include "linalg/types.h"

namespace basisreg {

// Where a matrix keeps its values. First comes the global corner. Then each node has a panel of its
// columns, whose rows are the global ones, its own, and those of its later neighbours.
struct Layout {
  Layout(Index global_size, const Indices& sizes, std::shared_ptr<const Graph> links);

  Index nodes() const { return graph->nodes(); }
  Index size() const { return first.back(); }
  Index size(Index node) const { return first[node + 1] - first[node]; }
  // The place in a vector of column j, among the global columns and then those of one node.
  Index place(Index node, Index j) const { return j < global ? j : first[node] + j - global; }

  // The row of a node's panel at which it, or a later neighbour, begins.
  Index row(Index node, Index other) const {
    if (other == node) return global;
    const Index* all = graph->neighbours.data();
    return rows[std::lower_bound(all + graph->starts[node], all + graph->starts[node + 1], other) -
                all];
  }

  Index global;
  std::shared_ptr<const Graph> graph;
  Indices first;    // The first place of each node, and the size.
  Indices offsets;  // Of each node's panel among the values, and their number.
  Indices heights;
  Indices rows;  // As row(), for each of the graph's neighbours.
};

// Factors read only the upper triangles of the corner and of each node's own block.
struct Arrow {
  Arrow() = default;
  explicit Arrow(std::shared_ptr<const Layout> shape)
      : layout(std::move(shape)), values(Vector::Zero(layout->offsets.back())) {}

  Eigen::Map<Matrix> corner() { return {values.data(), layout->global, layout->global}; }
  Eigen::Map<const Matrix> corner() const {
    return {values.data(), layout->global, layout->global};
  }
  Eigen::Map<Matrix> panel(Index node) {
    return {values.data() + layout->offsets[node], layout->heights[node], layout->size(node)};
  }
  Eigen::Map<const Matrix> panel(Index node) const {
    return {values.data() + layout->offsets[node], layout->heights[node], layout->size(node)};
  }

  // Where column j begins among the values, counting as Layout::place() does.
  Index column(Index node, Index j) const {
    const Index g = layout->global;
    return j < g ? j * g : layout->offsets[node] + (j - g) * layout->heights[node];
  }

  // Where the entry of column i of node a and column j of node b is among the values.
  Index entry(Index a, Index i, Index b, Index j) const {
    if (a < b) return entry(b, j, a, i);
    return layout->offsets[b] + j * layout->heights[b] + layout->row(b, a) + i;
  }

  Vector diagonal() const;
  void add_diagonal(const Vector& added);
  // Multiplies the row and the column of each place after the global ones by its entry.
  void scale(const Vector& multiples);
  // Adds its transpose to the corner, and to each node's own block.
  void symmetrise();
  // This needs both triangles.
  Vector times(const VectorIn& x) const;

  std::shared_ptr<const Layout> layout;
  Vector values;
};

// The pattern of the factor of a layout's nodes.
struct Analysis {
  explicit Analysis(const Layout& layout);

  // An entry among the nodes: where an arrow and the sparse factor hold it, and its two places.
  struct Entry {
    Index arrow;
    Index sparse;
    int row;
    int column;
  };

  Indices first;  // As in the layout.
  Supernodes shape;
  Indices columns;  // The column of the factor for each place after the global ones.
  std::vector<Entry> entries;
};

// A Cholesky factor, which eliminates the nodes first.
class ArrowFactor {
 public:
  // Factors the places that are `kept` (1, else 0). The others get zeros in every result. False if
  // the matrix is not positive definite.
  bool factor(const Arrow& a, const Vector& kept);

  // The diagonal of the factor, by place.
  Vector pivots() const;
  double log_det() const { return 2 * pivots().array().log().sum(); }
  // For the lower factor L, the rows of b L'^-1. Their inner products are those of b's in the
  // inverse.
  Matrix whiten(const MatrixIn& b) const;
  // L'^-1 white, for one such row.
  Vector unwhiten(Vector white) const;
  Vector solve(const VectorIn& b) const { return unwhiten(whiten(b.transpose()).transpose()); }
  // The entries of the inverse where the arrow has any, in both triangles. Unless the `whole` is
  // wanted, the corner has only its diagonal.
  void invert(Arrow& out, bool whole = true) const;

  // The inverse is root() root()', plus that of the nodes alone. Their factor is sparse.
  Matrix root() const;
  const Supernodes& supernodes() const { return analysis_->shape; }
  const Vector& sparse() const { return sparse_; }
  const Indices& columns() const { return analysis_->columns; }

 private:
  // The transpose of root(), with the nodes in the order of the sparse factor.
  Matrix local_root() const;

  std::shared_ptr<const Layout> layout_;
  std::shared_ptr<const Analysis> analysis_;
  Vector kept_;
  Vector sparse_;
  Matrix coupling_;     // The global rows of the panels, solved with the sparse factor.
  Matrix global_root_;  // The inverse of the corner's Schur complement is root root'.
};

// Of some `tested` places (1, else 0), those that depend on others. Nodes come first, in any order,
// and then the global places in theirs.
Indices dependent_places(Arrow a, const Vector& tested);

}  // namespace basisreg

#endif
