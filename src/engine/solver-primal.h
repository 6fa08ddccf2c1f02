// The primal form: H = X'WX + Q is factored, at the mode of the coefficients.
#ifndef BASISREG_ENGINE_SOLVER_PRIMAL_H
#define BASISREG_ENGINE_SOLVER_PRIMAL_H

#include "engine/solver.h"
#include "linalg/arrow.h"
#include "prior/precision.h"

namespace basisreg {

class Primal final : public Solver {
 public:
  explicit Primal(Problem& problem) : problem_(problem), design_(*problem.design) {}

  Prepared prepare(const Shapes& shapes, const Vector& least) override;
  Vector sizes() const override;
  Vector counts() const override;
  bool solve(const Vector& lambda, Index response, Wanted wanted, Solution& out) override;
  double total(Index response) const override { return design_.total(response); }
  RowDesign* rows() override { return problem_.rows; }

  // The steps of solve(), and what they leave.
  void set_lambda(const Vector& lambda);
  bool find_mode(const Vector& lambda, Index response);
  // Factors H at the design's present weights, or at its safer ones.
  bool refactor();
  Arrow hessian(Arrow gram) const;
  const Vector& mode() const { return mode_; }
  // After a solve with slopes, the posterior mean to first order.
  Vector mean() const { return mode_ - factor_.solve(tilt_) * problem_.variance / 2; }
  const Precision& precision() const { return precision_; }
  const ArrowFactor& factor() const { return factor_; }
  // For each place, 1 or 0: is it in the model, and is it so with no penalty?
  const Vector& kept() const { return kept_; }
  const Vector& free() const { return free_; }
  // The log of what divides lambda.
  double log_dispersion() const { return log_dispersion_; }

 private:
  void find_places();
  // The sums for each term of a value of each penalised place.
  template <typename Value>
  Vector by_term(const Value& value) const;
  void find_slopes(Vector traces, Index response, bool settings, Solution& out);
  double leave_rows_out(Index response, double loss);
  double leave_folds_out(Index response);

  Problem& problem_;
  Design& design_;
  std::shared_ptr<const Layout> layout_;
  Vector settings_;
  Vector kept_;
  Vector free_;
  double log_dispersion_ = 0;
  Vector dispersion_slopes_;
  Precision precision_;
  ArrowFactor factor_;
  Arrow inverse_;
  Vector mode_;
  Vector tilt_;
  Vector judged_;  // The rows that have a leave-one-out residual.
};

}  // namespace basisreg

#endif
