// The rows of the data, as blocks of raw functions.
//
// A row meets only a few of a spline's functions, and only those of its own level in each group. So
// rows are summed in these, and a block's `map` turns them into its coefficients afterwards.
#ifndef BASISREG_DESIGN_ROWS_H
#define BASISREG_DESIGN_ROWS_H

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "design/spline.h"
#include "likelihood/likelihood.h"
#include "linalg/arrow.h"
#include "prior/precision.h"
#include "prior/prior.h"

namespace basisreg {

// So many equal cells along one input, `scale` to its unit.
struct EqualCells {
  double origin = 0;
  double scale = 1;
  Index count = 0;
};

struct RowBlock {
  // The functions are a prior's columns; or else the products of one B-spline of each column of x,
  // the first changing fastest; or else the Chebyshev polynomials in each of some cells; or else
  // those columns, times any `turn`. A null x is ones.
  std::unique_ptr<Prior> prior;
  std::vector<Spline> splines;
  EqualCells cells;
  const double* x = nullptr;
  Index inputs = 0;
  Matrix turn;

  Index first_setting = 0;  // Of the prior,
  Index settings = 0;
  Request request;  // and what it last built.
  Basis basis;

  const double* multiplier = nullptr;  // Null for ones.
  Index group = -1;                    // Whose levels repeat the functions; -1 for none.
  Index predictor = 0;
  Matrix map;      // Empty for the identity.
  Matrix unmixed;  // What that is before any loadings.
  Penalty penalty;
  std::unique_ptr<Markov> markov;
  std::unique_ptr<LevelStructure> structure;

  Index first = 0;  // Among the raw global functions, or among those of a level.

  Index size() const;
  // No row meets two functions that lie further apart.
  Index band() const;
};

struct Group {
  const int* level;  // Of each row, from 1.
  Index levels;
  Index node = 0;  // That of its first level.
};

struct Rows {
  Index n = 0;
  // Runs of rows that are near each other and in one fold. Serial rows have two to each: a run, and
  // the rows before its own. With no `order`, they are the rows as they come.
  Runs runs;
  const int* previous = nullptr;  // From 1.
  const int* fold = nullptr;      // From 1.
  std::vector<RowBlock> blocks;
  std::vector<Group> groups;
  std::unique_ptr<Likelihood> likelihood;
  Index responses = 1;
  const double* offset = nullptr;         // Of the first predictor.
  const double* spread_offset = nullptr;  // Of the second.
  // A constant first predictor that is in range, if the first function is an intercept.
  std::optional<double> level;
  // Added to each weight, so that rows whose means run off leave a factor.
  double least_weight = 0;

  Index lags() const { return previous == nullptr ? 1 : 2; }
  Index predictors() const { return likelihood ? likelihood->predictors() : lags(); }
  Index count_runs() const { return runs.count() / lags(); }
  // Sets the runs. `x` has any inputs along which near rows should lie together.
  void sort(const MatrixIn& x, bool ordered);
  void add_group(const int* level, Index levels) {
    groups.push_back({level, levels, count_nodes()});
  }
  // The graph of the nodes that some row or some prior links, with some more `links`.
  std::shared_ptr<const Graph> link_nodes(std::vector<std::pair<int, int>> links) const;
  Index count_nodes() const;
  // Places the blocks, now that their priors are built.
  std::shared_ptr<const Layout> lay_out(std::shared_ptr<const Graph> graph);
};

}  // namespace basisreg

#endif
