// What the search minimises: a criterion, in units of log likelihood, plus a charge for narrowness.
#ifndef BASISREG_ENGINE_OBJECTIVE_H
#define BASISREG_ENGINE_OBJECTIVE_H

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "engine/problem.h"
#include "engine/solver.h"

namespace basisreg {

// In the order of `criterion_names` on the R side.
enum class Criterion : int { kReml = 1, kLoo, kGcv, kKfold };

struct Point {
  Vector value;   // The settings, then the log lambdas of all terms for each response.
  Vector anchor;  // One per setting, or empty for the exact bases. See Request.
};

// Which entries of a point may move.
using Mask = std::vector<bool>;

struct Score {
  double value = std::numeric_limits<double>::infinity();  // Infinite where there is no fit.
  double amplitude = 0;    // The part of that which is a charge for large priors.
  double misfit = 0;       // The part of a marginal likelihood that falls with every lambda.
  Index too_large = -1;    // The term past its limit of size.
  Index design = 0;        // How often the problem's design had been replaced.
  double residual_df = 0;  // The least over the responses.
  bool shared = false;     // Do tied rows share their noise?
  Vector term_edf;         // The greatest over the responses.
  Vector variances;        // Of each response's noise.
  Vector falls;            // With the gradient, that of minus the log of the last.
  Vector gradient;         // Empty until it is asked for.
  Matrix information;      // It stands in for the Hessian.
};

// The charge for a width at which the bulk of an input spans `cover` widths. The best of many
// narrow widths fits chance, so a narrower one must gain this much more likelihood.
double narrowness_charge(double cover);

// A setting, as the charges see it.
struct Charged {
  Index term = 0;
  double extent = 0;     // The bulk of the input, if this is a width to be charged for.
  bool stepped = false;  // Is it that of a finite grid of functions?
  bool odds = false;     // Is it the log odds of a proportion, whose prior is uniform?
};

// Gives the problem a finer design if its own does not resolve some settings, and says if it did.
using Refiner = std::function<bool(const Vector& settings)>;

class Objective {
 public:
  // With `guarded`, GCV is kept away from interpolation.
  Objective(Problem& problem, Criterion criterion, std::vector<Charged> settings, bool guarded,
            Refiner refine);

  Score evaluate(const Point& point);
  // With the gradient and information in the entries that are free.
  Score evaluate(const Point& point, const Mask& free);
  void differentiate(const Point& point, const Mask& free, Score& score);
  // Does the gradient cost little more than the value?
  bool has_quick_gradient() const { return criterion_ == Criterion::kReml; }

  // False if the terms cannot be built at this point.
  bool prepare(const Point& point);
  Solver& solver() const { return *solver_; }
  std::vector<Solution> fitted(const Point& point);
  // The noise variance that a solution implies for a row of weight 1, and its degrees of freedom.
  std::pair<double, double> variance(const Solution& solution, Index response) const;
  Index evaluations() const { return evaluations_; }

 private:
  struct Profiled {
    double value;
    double df;
    double squares;
    bool shared;
  };

  Vector lambda(const Point& point, Index response) const;
  Profiled likelihood(const Solution& solution, Index response) const;
  double validation(const Solution& solution, Index response, bool shared) const;
  Score score(const Point& point, Criterion criterion, const Mask* free);
  // How fast the log of the noise variance falls along each entry of a point.
  Vector variance_falls(const Solution& solution, const Profiled& fit) const;
  void add_slopes(const Solution& solution, const Profiled& fit, Index response, Score& to) const;
  void add_amplitudes(const Solution& solution, const Profiled& fit, const Vector& lambda,
                      Index response, Score& to) const;
  void add_charges(const Point& point, Score& to) const;

  Problem& problem_;
  Criterion criterion_;
  std::vector<Charged> settings_;
  bool guarded_;
  Refiner refine_;
  Index design_ = 0;
  // While the solver holds the mode of the last score, its point and its solution.
  std::optional<std::pair<Point, Solution>> held_;
  std::unique_ptr<Solver> solver_;
  Index too_large_ = -1;
  Index evaluations_ = 0;
};

}  // namespace basisreg

#endif
