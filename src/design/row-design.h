// The design of rows under any likelihood. It expands the loss about a point, and moves that point
// by Newton's method until the expansion holds where the engine has solved it.
#ifndef BASISREG_DESIGN_ROW_DESIGN_H
#define BASISREG_DESIGN_ROW_DESIGN_H

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "design/design.h"
#include "design/maps.h"
#include "design/passes.h"
#include "design/rows.h"

namespace basisreg {

// A pass, and what it found. The host may keep this for a later design of the same raw functions.
struct Expanded {
  Pass pass;
  Expansion sums;
  bool edged = false;  // Have steps left the range of the family?
};

class RowDesign final : public Design {
 public:
  // Where the rows are only some of the data, `fetch` makes each pass over all, and the `graph` is
  // that of all; null gives their own. `n` and `weight` count all the rows, and their weights.
  using Fetch = std::function<Vector(const Pass& pass)>;
  RowDesign(Rows rows, std::shared_ptr<const Graph> graph, double n, double weight, Fetch fetch);

  Prepared prepare(const Shapes& shapes, const Vector& least) override;
  const std::vector<Penalty>& penalties() const override { return penalties_; }
  const Arrow& gram() const override { return gram_; }
  Vector right(Index response) const override { return right(now_.sums, response); }
  double loss(const Vector& beta, Index response) override;
  double total(Index response) const override;
  DesignSlopes slopes(const Arrow& inverse, const Vector& beta, Index response,
                      bool settings) override;
  bool needs_inverse(bool settings) const override;
  Description describe(const Vector& beta, Index response) override;
  Renewal renew(const Vector& beta, Index response) override;
  bool fall_back() override;
  double log_det(const Vector& beta) const override;
  double log_dispersion(Vector& slopes) const override;

  Rows& rows() { return rows_; }
  Passes& passes() { return passes_; }
  const Maps& maps() const { return maps_; }
  Expanded& expanded() { return now_; }
  // The loss is to be expanded at the point of expanded(), which has no sums, and nowhere else. A
  // search then takes one pass, and ends near where it would have.
  void start_at_point() { placed_ = true; }
  // The first mode's expansion, or one that is resumed, is to serve for every other. A search is
  // then one step of performance iteration (Gu, Journal of Computational and Graphical Statistics
  // 1, 1992).
  void hold_expansion() {
    holding_ = true;
    placed_ = placed_ || (now_.sums.loss.size() > 0 && now_.pass.share == 0);
  }
  // Builds the priors' columns, and lays them out if any are new.
  Prepared build(const Shapes& shapes, const Vector& least);

  // From now on the weights are the expected information, or again the observed.
  void use_expected(bool expected) { expected_ = expected; }
  bool uses_expected() const { return expected_; }
  // The mode is then to be found as a result, and not only as far as a search needs it.
  void be_precise() { precise_ = true; }
  // Expands the loss at some coefficients. False, with no change, if they are out of range.
  bool move_to(const Vector& beta);
  // The rows' slopes at some coefficients, given their covariance; in priors' settings if `moving`.
  RawSlopes raw_slopes(const Arrow& inverse, const Vector& beta, Index response,
                       bool moving = false);
  RowValues values(const Vector& beta, Index response, const Arrow* inverse = nullptr,
                   Index terms = 0, const Matrix* root = nullptr);
  // The Gram matrix and the right-hand side of one fold's rows; and their loss.
  std::pair<Arrow, Vector> fold_equations(Index fold, Index response);
  double fold_loss(Index fold, const Vector& beta, Index response);

  // Did the last mode take too many steps, or end at the edge of the family's range?
  bool has_converged() const { return converged_; }
  bool is_bounded(const Vector& beta);

  // The steps of move_to(), for a caller that alters the pass or its sums.
  Pass pass_at(Pass::Kind kind, const Vector& beta, Index response) const;
  Vector sum(const Pass& pass) { return fetch_ ? fetch_(pass) : passes_.sum(pass); }
  Expansion expand(const Pass& pass);
  void adopt(Pass pass, Expansion sums);

 private:
  Vector right(const Expansion& sums, Index response) const;
  Renewal recentre(const Vector& beta, const Vector& step, Index response);
  // Does any setting move the columns or the likelihood?
  bool moves(bool settings) const;
  bool holds(double moved) const;
  bool start_level();

  Rows rows_;
  double n_;
  double weight_;
  Fetch fetch_;
  std::shared_ptr<const Graph> graph_;
  Passes passes_;
  Maps maps_;
  std::vector<Penalty> penalties_;
  bool built_ = false;
  bool placed_ = false;
  bool holding_ = false;

  Expanded now_;
  Arrow gram_;
  Vector settings_;
  std::optional<RawSlopes> slopes_;  // The last that were found,
  bool sloped_ = false;              // and were they found at this expansion?
  mutable Vector totals_;

  bool expected_ = false;
  bool precise_ = false;
  bool converged_ = true;
  double leap_ = 0;       // The square of the present mode's first step.
  int rounds_ = 0;        // Of the present mode.
  int exits_ = 0;         // Its steps that left the family's range.
  bool cleared_ = false;  // Was it once found clear of the edge?
};

}  // namespace basisreg

#endif
