// Gaussian rows, reduced to sums over cells.
//
// Each term is a function on the nodes of a carrier: a few stand-in rows, or interpolation nodes in
// cells of its inputs. With G the carriers' Gram matrix, C the terms' columns at the nodes and y
// the response on the first carrier, the residual sum of squares is (y - C beta)' G (y - C beta).
#ifndef BASISREG_DESIGN_CARRIERS_H
#define BASISREG_DESIGN_CARRIERS_H

#include <memory>
#include <vector>

#include "linalg/product.h"
#include "linalg/types.h"
#include "prior/prior.h"

namespace basisreg {

// Nodes that share no row with the carrier's others: a run, within one level of its `by`.
struct Panel {
  Index first = 0;  // Among the nodes of all carriers.
  Index size = 0;
  Index run = 0;
  Index level = 0;  // Of the factor whose levels are eliminated.
  Index copy = 0;   // The level of the `by` of the carrier's blocks.
  Matrix gram;      // Empty for the identity.
};

// The columns of a term, or of its unpenalised part. A `by` repeats them for each of its levels.
struct Block {
  std::unique_ptr<Prior> prior;
  Index term = -1;  // Whose lambda applies; -1 for none.
  Index first_setting = 0;
  Index settings = 0;
  Index copies = 1;
  bool local = false;  // Is its `by` the factor whose levels are eliminated?
};

// Local carriers come after all others, and on any carrier so do local blocks.
struct Carrier {
  Index first = 0;
  Index nodes = 0;
  // A level sees all nodes of a global carrier, and its own of a local one.
  Index first_seen = 0;
  Index seen = 0;
  bool local = false;
  std::vector<Panel> panels;
  std::vector<Block> blocks;
};

struct Cells {
  std::vector<Carrier> carriers;
  // G between the nodes of each carrier after the first, and those seen of earlier carriers.
  View cross{nullptr, 0, 0, 1, 0};
  Matrix y;  // Orthogonal to the plain columns.
  Index levels = 1;
  double weight = 0;

  Index nodes() const { return carriers.back().first + carriers.back().nodes; }

  // out += G[, nodes of carrier c] u
  void add_gram_times(std::size_t c, const MatrixIn& u, MatrixOut out) const;
};

}  // namespace basisreg

#endif
