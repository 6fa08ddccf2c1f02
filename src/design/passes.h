// Passes over the rows, in their raw functions. Each leaves one vector of sums, which add up over
// threads and chunks.
#ifndef BASISREG_DESIGN_PASSES_H
#define BASISREG_DESIGN_PASSES_H

#include <memory>
#include <optional>
#include <vector>

#include "design/design.h"
#include "design/rows.h"
#include "design/run.h"

namespace basisreg {

// Nodes of quadrature, for a `block` that has one coefficient in each level. With a column for each
// level, they hold the `offsets` of that coefficient from the point, and any `chances` of those.
struct Nodes {
  Index block = 0;
  Matrix offsets;
  Matrix chances;
};

// Where the loss is expanded: at the predictors `share` times a start, plus the functions times a
// column of `point` for each response.
struct Pass {
  // An expansion; one with no Gram matrix; the slopes; those in the priors' settings too; and each
  // level's loss at each of its nodes.
  enum class Kind : int { kExpand = 0, kRecentre, kTilt, kDifferentiate, kNodes };

  Kind kind = Kind::kExpand;
  Matrix point;
  double share = 0;
  Vector settings;        // All of the search's, of which the last are the likelihood's shapes.
  bool expected = false;  // Are the weights the expected information?
  bool constant = false;  // Is the likelihood's constant wanted?
  Index response = 0;     // The one to recentre or differentiate.
  Index fold = -1;        // Only its rows, unless this is -1.
  Vector covariance;      // To differentiate: the values of an arrow.
  Nodes nodes;            // With chances, an expansion has the mean scores and weights over them.
};

// The loss near a pass's point is loss - 2 score' step + step' gram step.
struct Expansion {
  Arrow gram;
  Matrix score;
  Vector loss;
  double constant = 0;
  double weight = 0;  // The sum of the first predictor's weights,
  double faint = 0;   // and the number that are nearly 0.
};

// The slopes in the raw functions, and for the first predictor:
struct RawSlopes : DesignSlopes {
  using DesignSlopes::DesignSlopes;
  double rate = 0;       // the weighted squares of the slope in it of the log weights,
  double unbounded = 0;  // and the rows in which the data put no bound on it.
};

// A fit at each row, in the rows' own order.
struct RowValues {
  Matrix eta;  // Less any offset. A sum of squares has none.
  Vector score;
  Vector weight;
  Vector leverage;  // If there was a covariance.
  Matrix curves;    // For each of some terms, its values as the first predictor's score sees them.
};

class Passes {
 public:
  explicit Passes(Rows& rows) : rows_(rows) {}

  // Call this whenever a prior has built new columns.
  void reset(std::shared_ptr<const Layout> layout);

  Vector sum(const Pass& pass);
  Expansion read_expansion(const Vector& sums) const;
  RawSlopes read_slopes(const Vector& sums, Index settings) const;
  RowValues values(const Pass& pass, Index terms = 0, const Matrix* root = nullptr);

  Matrix start;  // A column for each predictor.

 private:
  // A run, with its predictors under a pass.
  struct Visited {
    const Run& run;
    Matrix started;  // The start's part in them.
    Matrix eta;
    Matrix score;
    Matrix weights;
    double loss;
  };

  // A setting that moves a block's columns, with their derivatives by run.
  struct Moving {
    const RowBlock* block;
    Index setting;
    std::vector<Matrix> pieces;
  };

  Run load(Index run, const RowBlock* only = nullptr,
           const std::vector<Matrix>* values = nullptr) const;
  template <typename Add>
  Vector sum_runs(const Pass& pass, Index size, const Add& add);
  Batch batch(const Visited& at, const Pass& pass, Index response) const;
  Visited predict(const Run& run, const Pass& pass, Index response) const;
  Visited visit(const Run& run, const Pass& pass, Index response) const;
  // Calls add(k, levels, at, losses) with the rows of `centre` moved to each node k in turn.
  template <typename Add>
  void for_nodes(const Visited& centre, const Pass& pass, const Add& add) const;
  void average_nodes(const Pass& pass, Visited& at) const;
  Vector sum_nodes(const Pass& pass);
  // Tells a likelihood that couples its rows of all of them, and takes what they share from sums.
  void couple(const Pass& pass, Coupling& coupling);
  void take_shared(const Coupling& coupling, double* gram) const;
  void add_expansion(const Run& run, const Pass& pass, double* sums) const;
  void add_slopes(Index run, const Visited& at, const Pass& pass, const std::vector<Moving>& moving,
                  double* sums) const;

  Rows& rows_;
  std::shared_ptr<const Layout> layout_;
  double row_flops_ = 0;
  SparseRows coupled_;
  int made_ = 0;                          // The passes with these functions.
  bool at_zero_ = false;                  // Is the present pass at a point of zeros?
  std::vector<std::optional<Run>> kept_;  // Empty where they would take too much memory.
};

}  // namespace basisreg

#endif
