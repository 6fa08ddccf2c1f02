// A sparse Cholesky factor in supernodes: runs of columns that share their rows, and so are dense
// panels (Ng and Peyton, SIAM Journal on Scientific Computing 14, 1993).
#ifndef BASISREG_LINALG_SUPERNODAL_H
#define BASISREG_LINALG_SUPERNODAL_H

#include <memory>
#include <utility>
#include <vector>

#include "linalg/types.h"

namespace basisreg {

struct Analysis;

// The neighbours of node v are neighbours[starts[v]] and on. Only later nodes are listed, in order.
struct Graph {
  Graph() = default;
  // Links may repeat, and be in either direction.
  Graph(Index nodes, const std::vector<std::pair<int, int>>& links);

  Index nodes() const { return static_cast<Index>(starts.size()) - 1; }

  Indices starts{0};
  Indices neighbours;
  Indices leading;  // Sorted nodes that it may be best to eliminate before all others.
  // The last that a factor made of this graph, which later ones take over. See arrow.h.
  mutable std::shared_ptr<const Analysis> analysis;
};

// The pattern of a factor. A supernode's rows are its own columns, and then those below in order.
class Supernodes {
 public:
  Supernodes() = default;
  Supernodes(Indices first_columns, Indices first_rows, Indices all_rows);

  // For a matrix with a dense block for each node and each link, in an order of least degree.
  // `columns` gets the first column of each node.
  static Supernodes analyse(const Graph& graph, const Indices& sizes, Indices& columns);

  Index count() const { return static_cast<Index>(first.size()) - 1; }
  Index size() const { return first.back(); }
  Index entries() const { return offsets.back(); }
  Index width(Index s) const { return first[s + 1] - first[s]; }
  Index height(Index s) const { return starts[s + 1] - starts[s]; }
  const Index* below(Index s) const { return rows.data() + starts[s] + width(s); }
  // Where an entry on or below the diagonal is among the values, or -1 if it is not held.
  Index find(Index row, Index column) const;

  Indices first{0};
  Indices starts{0};
  Indices rows;
  Indices offsets{0};  // Of each panel among the values.
  Indices owner;       // The supernode of each column.
};

// Overwrites the lower triangle of a matrix with its factor. False if it is not positive definite.
bool factor_supernodes(const Supernodes& shape, double* values);

// b = b L'^-1 and b = b L^-1: each row of b is one right-hand side.
void solve_forward(const Supernodes& shape, const double* factor, MatrixOut b);
void solve_backward(const Supernodes& shape, const double* factor, MatrixOut b);

// The entries of the inverse where the factor has any, by Takahashi's recursion.
Vector selected_inverse(const Supernodes& shape, const double* factor);

// The entries of a sparse matrix, in any order. Those in one place add up.
struct Triplets {
  Index count;
  const int* row;     // From 1.
  const int* column;  // From 1; 0 for none.
  const double* value;
};

// The diagonal of z (L L')^-1 z', for z of so many rows.
Vector inverse_squares(const Supernodes& shape, const double* factor, Triplets z, Index rows);

}  // namespace basisreg

#endif
