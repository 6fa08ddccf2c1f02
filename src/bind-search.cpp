// The search. See search_problem() on the R side for the problem, and run_search() for the state.
#include <string>
#include <vector>

#include "bind-design.h"
#include "engine/search.h"
#include "linalg/step.h"

using basisreg::Problem;
using bind::count;
using bind::field;
using bind::Index;
using bind::number;
using bind::Vector;
using Rcpp::List;
using Rcpp::Named;

namespace {

std::vector<basisreg::Coordinate> as_coordinates(SEXP space, Index size) {
  std::vector<basisreg::Coordinate> out;
  for (Index j = 0; j < size; ++j) {
    const auto at = [&](const char* name) { return bind::vector(field(space, name))[j]; };
    out.push_back({static_cast<Index>(at("term")) - 1, at("open") != 0, at("lower"), at("upper"),
                   at("steps"), at("polished") != 0});
  }
  return out;
}

std::vector<basisreg::Charged> as_charged(SEXP space, double rate) {
  std::vector<basisreg::Charged> out;
  for (Index j = 0; j < Rf_xlength(field(space, "term")); ++j) {
    const auto at = [&](const char* name) { return bind::vector(field(space, name))[j]; };
    out.push_back({static_cast<Index>(at("term")) - 1, rate * at("extent"), rate * at("steps") > 0,
                   rate * at("odds") > 0});
  }
  return out;
}

// Cells hold each setting down to the value that is `resolved`, and then `refine` gives finer ones.
basisreg::Refiner as_refiner(SEXP reduced, Problem& problem) {
  return [reduced, &problem,
          resolved = Vector(bind::vector(field(reduced, "resolved")))](const Vector& at) mutable {
    if ((at.head(resolved.size()).array() >= resolved.array()).all()) return false;
    const List finer = Rcpp::Function(field(reduced, "refine"))(at);
    resolved = bind::vector(field(finer, "resolved"));
    problem.design = bind::problem(finer, problem.terms, problem.settings).design;
    return true;
  };
}

// The residuals at the rows or the nodes, and what each term has fitted.
List describe_fit(const Problem& problem, basisreg::Objective& objective,
                  const basisreg::Point& point) {
  const std::vector<basisreg::Solution> solutions = objective.fitted(point);
  List out(solutions.size());
  for (Index r = 0; r < out.size(); ++r) {
    const basisreg::Solution& solution = solutions[r];
    const auto [variance, df] = objective.variance(solution, r);
    const basisreg::Description& fitted = solution.fitted;
    out[r] = List::create(Named("residual") = fitted.residual, Named("weights") = fitted.weights,
                          Named("edf") = solution.term_edf,
                          Named("spread") = Vector(fitted.spread / variance),
                          Named("variance") = variance, Named("df") = df,
                          Named("parts") = bind::Matrix(-fitted.curves),
                          Named("exact") = problem.variance == 0 &&
                                           solution.minimum < 1e-8 * objective.solver().total(r));
  }
  return out;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_search(const Rcpp::List& reduced, const Rcpp::List& space, const Rcpp::List& state,
                      const Rcpp::List& task) {
  Problem problem =
      bind::problem(reduced, Rf_xlength(field(state, "open")), Rf_xlength(field(state, "value")));
  basisreg::Objective objective(problem, static_cast<basisreg::Criterion>(count(task, "criterion")),
                                as_charged(space, number(task, "charged") != 0 ? 1 : 0),
                                number(task, "guarded") != 0, as_refiner(reduced, problem));
  basisreg::Search search(problem, objective, as_coordinates(space, problem.settings),
                          Rcpp::as<std::vector<bool>>(field(state, "open")),
                          static_cast<int>(number(task, "steps")));
  const auto lambda = bind::vector(field(state, "lambda"));
  basisreg::Point point{Vector(problem.settings + lambda.size()),
                        bind::vector(field(state, "anchor"))};
  point.value.head(problem.settings) = bind::vector(field(state, "value"));
  point.value.tail(lambda.size()) = lambda.array().log();
  point = search.start(point, bind::vector(field(state, "variance")),
                       bind::vector(field(reduced, "floor")));

  const std::string name = CHAR(Rf_asChar(field(task, "name")));
  const bool thorough = number(task, "thorough") != 0;
  basisreg::Outcome found;
  found.point = point;
  found.held_back = Vector::Zero(problem.terms);
  if (name == "descend")
    found = search.descend(point, number(task, "rival"), number(task, "slack"));
  if (name == "settle") found = search.settle(point, number(task, "rival"), thorough);
  if (name == "profile") found = search.profile(point, count(task, "term") - 1, thorough);
  const bool precise = name == "mode" || (name == "score" && problem.rows != nullptr);
  if (precise && objective.prepare(point)) objective.solver().rows()->be_precise();
  if (name == "value" || name == "mode") found.score = objective.evaluate(point);
  if (name == "score")
    found.score = objective.evaluate(point, basisreg::Mask(point.value.size(), true));
  basisreg::Curvature curvature;
  if (name == "curvature") {
    const Vector moved = bind::vector(field(task, "moved")).array() - 1;
    curvature = basisreg::find_curvature(problem, objective, point,
                                         {moved.data(), moved.data() + moved.size()});
  }

  const bool described = number(task, "describe") != 0 && found.score.value < number(task, "rival");
  const List fitted = described ? describe_fit(problem, objective, found.point) : List();
  basisreg::RowDesign* rows = objective.solver().rows();
  const List memory = bind::memory(problem, number(task, "remember") != 0 ? rows : nullptr);
  const bool valued = memory.size() > 0 && number(task, "values") != 0;
  return List::create(
      Named("memory") = memory,
      Named("at") = bind::row_values(valued ? bind::expanded_values(*rows) : basisreg::RowValues()),
      Named("value") = Vector(found.point.value.head(problem.settings)),
      Named("anchor") = found.point.anchor,
      Named("lambda") = Vector(found.point.value.tail(lambda.size()).array().exp()),
      Named("score") = found.score.value, Named("amplitude") = found.score.amplitude,
      Named("gradient") = found.score.gradient, Named("information") = found.score.information,
      Named("shared") = found.score.shared, Named("converged") = found.converged,
      Named("held_back") = Vector(found.held_back.head(problem.terms)),
      Named("evaluations") = static_cast<double>(objective.evaluations()), Named("fitted") = fitted,
      Named("curvature") = bind::curvature(curvature, problem.rows));
}

// [[Rcpp::export(rng = false)]]
Eigen::VectorXd cpp_box_step(const Rcpp::NumericVector& gradient,
                             const Rcpp::NumericVector& hessian, const Rcpp::NumericVector& lower,
                             const Rcpp::NumericVector& upper) {
  bind::require(hessian.size() == gradient.size() * gradient.size());
  return basisreg::box_step(bind::vector(gradient), bind::matrix(hessian), bind::vector(lower),
                            bind::vector(upper));
}
