// The search. See search_problem() on the R side for the problem, and run_search() for the state.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "bind.h"
#include "design/piecewise.h"
#include "engine/search.h"
#include "linalg/step.h"

using basisreg::Carrier;
using basisreg::Panel;
using basisreg::Problem;
using basisreg::Runs;
using bind::field;
using bind::Index;
using bind::Matrix;
using bind::number;
using bind::Vector;
using Rcpp::List;
using Rcpp::Named;

namespace {

Index count(SEXP list, const char* name) { return static_cast<Index>(number(list, name)); }

// See row_map() on the R side.
basisreg::RowMap as_row_map(SEXP map, Index rows) {
  const auto from_zero = [&](const char* name) {
    const int* labels = bind::labels(field(map, name), rows);
    bind::Indices out;
    for (Index i = 0; labels != nullptr && i < rows; ++i) out.push_back(labels[i] - 1);
    return out;
  };
  basisreg::RowMap out{bind::vector(field(map, "own")), bind::vector(field(map, "carried")),
                       from_zero("previous"), from_zero("level")};
  bind::require(out.own.size() == rows && out.carried.size() == rows && !out.previous.empty());
  return out;
}

std::unique_ptr<basisreg::Prior> as_prior(SEXP block, const Runs& runs) {
  const std::string kind = CHAR(Rf_asChar(field(block, "kind")));
  const auto x = bind::matrix(field(block, "x"));
  const auto nodes = static_cast<Index>(runs.order.size());
  bind::require(kind == "host" || x.rows() == nodes);
  if (kind == "columns") return basisreg::fixed_prior(runs, x);
  if (kind == "covariance") return basisreg::fixed_covariance(runs, x);
  if (kind == "lattice") {
    return basisreg::lattice_prior(runs, x, bind::vector(field(block, "span")),
                                   count(block, "most"));
  }
  if (kind == "process") {
    const auto shape = static_cast<basisreg::Shape>(count(block, "shape"));
    SEXP map = field(block, "map");
    return Rf_isNull(map) != 0
               ? basisreg::process_prior(runs, x, shape, count(block, "copies") == 1)
               : basisreg::mapped_process(runs, x, shape, as_row_map(map, nodes));
  }
  const Rcpp::Function fun(field(block, "fun"));
  const auto columns = [fun, nodes](const basisreg::Request& request, Index j) {
    const Rcpp::NumericVector out = fun(request.settings, request.anchor, static_cast<int>(j + 1));
    bind::require(bind::matrix(out).rows() == nodes);
    return Matrix(bind::matrix(out));
  };
  return basisreg::host_prior(runs, columns, count(block, "most"));
}

void add_blocks(SEXP blocks, const Runs& runs, Carrier& carrier) {
  for (R_xlen_t b = 0; b < Rf_xlength(blocks); ++b) {
    SEXP block = VECTOR_ELT(blocks, b);
    carrier.blocks.push_back({as_prior(block, runs), count(block, "term") - 1,
                              count(block, "first"), count(block, "settings"),
                              count(block, "copies"), number(block, "local") != 0});
  }
}

// The first carrier: rows of the data, or stand-ins for them.
void add_rows(SEXP rows, Problem& problem) {
  Matrix y = bind::matrix(field(rows, "y"));
  const Index n = y.rows();
  SEXP blocks = field(rows, "blocks");
  const int* level = bind::labels(field(rows, "level"), n);
  const int* fold = bind::labels(field(rows, "fold"), n);
  std::vector<const int*> copies{nullptr};
  for (R_xlen_t b = 0; b < Rf_xlength(blocks); ++b) {
    copies.push_back(bind::labels(field(VECTOR_ELT(blocks, b), "level"), n));
  }
  std::vector<const int*> labels{level, fold};
  labels.insert(labels.end(), copies.begin(), copies.end());
  labels.erase(std::remove(labels.begin(), labels.end(), nullptr), labels.end());
  const Runs runs = basisreg::group_rows(n, labels, bind::matrix(field(rows, "place")));

  Carrier& carrier = problem.carriers.emplace_back();
  carrier.nodes = carrier.seen = n;
  const Vector scale = bind::vector(field(rows, "weights")).cwiseSqrt();
  if (scale.size() > 0) carrier.scale = runs.sorted(scale);
  Matrix plain = bind::matrix(field(rows, "plain"));
  basisreg::orthonormalise(plain, y, scale);
  problem.y = runs.sorted(y);
  problem.rows = runs.order;
  carrier.blocks.push_back({basisreg::fixed_prior(runs, plain)});
  add_blocks(blocks, runs, carrier);
  for (Index run = 0; run < runs.count(); ++run) {
    const Index row = runs.order[runs.starts[run]];
    const auto at = [row](const int* label) -> Index {
      return label == nullptr ? 0 : label[row] - 1;
    };
    Panel panel{runs.starts[run], runs.size(run), run, at(level), at(fold), {}, {}};
    for (const int* copy : copies) panel.copies.push_back(at(copy));
    problem.folds = std::max(problem.folds, panel.fold + 1);
    carrier.panels.push_back(std::move(panel));
  }
}

void add_mesh(SEXP mesh, Problem& problem) {
  const auto own = bind::matrix(field(mesh, "own"));
  const Index inputs = count(mesh, "inputs");
  const Index cells = own.cols() / count(mesh, "levels");
  SEXP blocks = field(mesh, "blocks");
  Carrier carrier;
  carrier.first = problem.nodes();
  carrier.first_seen = problem.carriers.back().first_seen + problem.carriers.back().seen;
  carrier.local = number(mesh, "local") != 0;
  for (Index p = 0; p < own.cols(); ++p) {
    Matrix gram = basisreg::panel_gram(own.col(p), inputs);
    const Index size = gram.rows();
    carrier.panels.push_back({carrier.first + carrier.nodes, size, p % cells,
                              carrier.local ? p / cells : 0, 0,
                              bind::Indices(Rf_xlength(blocks), p / cells), std::move(gram)});
    carrier.nodes += size;
  }
  const Index order = carrier.panels[0].size;
  carrier.seen = carrier.local ? cells * order : carrier.nodes;
  Runs runs{bind::Indices(cells * order), {}};
  std::iota(runs.order.begin(), runs.order.end(), 0);
  for (Index c = 0; c <= cells; ++c) runs.starts.push_back(c * order);
  add_blocks(blocks, runs, carrier);
  problem.carriers.push_back(std::move(carrier));
}

Problem as_problem(SEXP from, SEXP state) {
  Problem problem;
  problem.levels = std::max<Index>(count(from, "levels"), 1);
  problem.terms = Rf_xlength(field(state, "open"));
  problem.settings = Rf_xlength(field(state, "value"));
  problem.n = number(from, "n");
  problem.weight = number(from, "weight");
  problem.rounding = bind::vector(field(from, "rounding"));
  SEXP ties = field(from, "ties");
  problem.ties = {number(ties, "df"), bind::vector(field(ties, "squares")),
                  bind::vector(field(ties, "toll"))};
  problem.variance = number(from, "variance");
  problem.tilted = number(from, "tilted") != 0;
  add_rows(field(from, "rows"), problem);
  SEXP meshes = field(from, "meshes");
  for (R_xlen_t m = 0; m < Rf_xlength(meshes); ++m) add_mesh(VECTOR_ELT(meshes, m), problem);
  problem.cross = basisreg::view(bind::matrix(field(from, "cross")));
  bind::require(problem.cross.rows == problem.nodes() - problem.y.rows());
  return problem;
}

std::vector<basisreg::Coordinate> as_coordinates(SEXP space, SEXP reduced, Index size) {
  const auto resolved = bind::vector(field(reduced, "resolved"));
  std::vector<basisreg::Coordinate> out;
  for (Index j = 0; j < size; ++j) {
    const auto at = [&](const char* name) { return bind::vector(field(space, name))[j]; };
    out.push_back({static_cast<Index>(at("term")) - 1, at("open") != 0, at("lower"), at("upper"),
                   resolved.size() > 0 ? resolved[j] : R_NegInf, at("steps"), at("polished") != 0});
  }
  return out;
}

std::vector<basisreg::Charged> as_charged(SEXP space, double rate) {
  std::vector<basisreg::Charged> out;
  for (Index j = 0; j < Rf_xlength(field(space, "term")); ++j) {
    const auto at = [&](const char* name) { return bind::vector(field(space, name))[j]; };
    out.push_back(
        {static_cast<Index>(at("term")) - 1, rate * at("extent"), rate * at("steps") > 0});
  }
  return out;
}

// The residuals at the nodes, with rows back in their own order, and what each term has fitted.
List describe_fit(const Problem& problem, basisreg::Objective& objective,
                  const basisreg::Point& point) {
  const std::vector<basisreg::Solution> solutions = objective.fitted(point);
  List out(solutions.size());
  for (Index r = 0; r < out.size(); ++r) {
    const basisreg::Solution& solution = solutions[r];
    Vector residual = solution.residual;
    const Vector& scale = problem.carriers[0].scale;
    Matrix parts(solution.curves.rows(), solution.curves.cols());
    for (Index i = 0; i < problem.y.rows(); ++i) {
      const double unscale = scale.size() > 0 ? 1 / scale[i] : 1;
      residual[problem.rows[i]] = solution.residual[i] * unscale;
      parts.row(problem.rows[i]) = solution.curves.row(i) * -unscale;
    }
    const auto [variance, df] = objective.variance(solution, r);
    out[r] =
        List::create(Named("residual") = residual, Named("edf") = solution.term_edf,
                     Named("spread") = Vector(solution.spread / variance),
                     Named("variance") = variance, Named("df") = df, Named("parts") = parts,
                     Named("exact") = solution.minimum < 1e-8 * problem.y.col(r).squaredNorm());
  }
  return out;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_search(const Rcpp::List& reduced, const Rcpp::List& space, const Rcpp::List& state,
                      const Rcpp::List& task) {
  Problem problem = as_problem(reduced, state);
  basisreg::Objective objective(problem, static_cast<basisreg::Criterion>(count(task, "criterion")),
                                as_charged(space, number(task, "charged") != 0 ? 1 : 0),
                                number(task, "guarded") != 0);
  basisreg::Search search(problem, objective, as_coordinates(space, reduced, problem.settings),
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
  if (name == "descend") found = search.descend(point, number(task, "rival"));
  if (name == "settle") found = search.settle(point, number(task, "rival"), thorough);
  if (name == "profile") found = search.profile(point, count(task, "term") - 1, thorough);
  if (name == "value") found.score = objective.evaluate(point);
  if (name == "score")
    found.score = objective.evaluate(point, basisreg::Mask(point.value.size(), true));

  const bool described = number(task, "describe") != 0 && !found.unresolved &&
                         found.score.value < number(task, "rival");
  return List::create(
      Named("value") = Vector(found.point.value.head(problem.settings)),
      Named("anchor") = found.point.anchor,
      Named("lambda") = Vector(found.point.value.tail(lambda.size()).array().exp()),
      Named("score") = found.score.value, Named("amplitude") = found.score.amplitude,
      Named("gradient") = found.score.gradient, Named("information") = found.score.information,
      Named("shared") = found.score.shared, Named("converged") = found.converged,
      Named("unresolved") = found.unresolved, Named("held_back") = found.held_back,
      Named("dual") = objective.is_dual(),
      Named("evaluations") = static_cast<double>(objective.evaluations()),
      Named("fitted") = described ? describe_fit(problem, objective, found.point) : List());
}

// [[Rcpp::export(rng = false)]]
Eigen::VectorXd cpp_box_step(const Rcpp::NumericVector& gradient,
                             const Rcpp::NumericVector& hessian, const Rcpp::NumericVector& lower,
                             const Rcpp::NumericVector& upper) {
  bind::require(hessian.size() == gradient.size() * gradient.size());
  return basisreg::box_step(bind::vector(gradient), bind::matrix(hessian), bind::vector(lower),
                            bind::vector(upper));
}
