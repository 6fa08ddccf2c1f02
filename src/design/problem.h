// A reduced problem: all that the search knows of the data.
//
// Each term is a function on the nodes of a carrier: the rows themselves, or interpolation nodes in
// cells of its inputs. With G the carriers' Gram matrix, C the terms' columns at the nodes and y
// the response on the first carrier, the residual sum of squares is (y - C beta)' G (y - C beta).
#ifndef BASISREG_DESIGN_PROBLEM_H
#define BASISREG_DESIGN_PROBLEM_H

#include <memory>
#include <vector>

#include "linalg/product.h"
#include "linalg/types.h"
#include "prior/prior.h"

namespace basisreg {

// Nodes that share no row with the carrier's others: a run, within one level of every factor.
struct Panel {
  Index first = 0;  // Among the nodes of all carriers.
  Index size = 0;
  Index run = 0;
  Index level = 0;  // Of the factor whose levels are eliminated.
  Index fold = 0;
  Indices copies;  // For each block on the carrier, the level of its `by`.
  Matrix gram;     // Empty for the identity.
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
  Vector scale;  // On rows, the roots of their weights. Empty for ones.
};

// Rows with the same inputs, which may share their noise.
struct Ties {
  double df = 0;   // The number of rows, less that of distinct inputs.
  Vector squares;  // For each response, the sum of squares within ties.
  Vector toll;     // And the log likelihood that sharing must gain.
};

struct Problem {
  std::vector<Carrier> carriers;
  // G between the nodes of each carrier after the first, and those seen of earlier carriers.
  View cross{nullptr, 0, 0, 1, 0};
  Matrix y;
  Indices rows;  // If the first carrier holds rows, which row each of its nodes is.
  Index levels = 1;
  Index folds = 1;
  Index terms = 0;
  Index settings = 0;
  double n = 0;
  double weight = 0;
  Vector rounding;  // For each response, a sum of squares below which all is rounding error.
  Ties ties;
  double variance = 0;  // Of the noise, where it is known; else 0, and it is profiled out.
  // A family's weights move with the fit, and the log determinant with them. To first order that
  // adds g' (fitted values) to the marginal likelihood. With t = g times the variance, a tilted
  // problem has the columns y - t and t, whose minima differ by that of y and that term.
  bool tilted = false;

  Index responses() const { return y.cols() - (tilted ? 1 : 0); }
  Index nodes() const { return carriers.back().first + carriers.back().nodes; }
  // out += G[, nodes of carrier c] u
  void add_gram_times(std::size_t c, const MatrixIn& u, MatrixOut out) const;
};

// Sorts rows into runs that agree in every label and, within those, lie close together in x.
Runs group_rows(Index n, const std::vector<const int*>& labels, const MatrixIn& x);

// Replaces x by orthonormal columns with the same span, and takes that span out of y. Inner
// products are weighted by `scale` squared. On return y, but not x, is multiplied by `scale`.
void orthonormalise(Matrix& x, Matrix& y, const Vector& scale);

}  // namespace basisreg

#endif
