// Posteriors, and a statistic that R lacks.
#include <vector>

#include "bind-design.h"
#include "engine/posterior.h"
#include "likelihood/concordance.h"

using bind::field;
using bind::Index;
using bind::Matrix;
using Rcpp::List;
using Rcpp::Named;

namespace {

// The scores at some rows, with their weights unless all are 1.
List scores_at(const basisreg::RowValues& at) {
  if (at.weight.isOnes(0)) return List::create(Named("score") = at.score);
  return List::create(Named("score") = at.score, Named("weight") = at.weight);
}

List from_posterior(const basisreg::Posterior& found, const basisreg::RowValues& at,
                    basisreg::RowDesign* rows) {
  const auto integers = [](const bind::Indices& x) {
    return Rcpp::IntegerVector(x.begin(), x.end());
  };
  const List sparse = List::create(
      Named("first") = integers(found.shape.first), Named("starts") = integers(found.shape.starts),
      Named("rows") = integers(found.shape.rows), Named("values") = found.sparse,
      Named("columns") = bind::from_one(found.columns));
  return List::create(Named("coefficients") = found.coefficients, Named("kept") = found.kept,
                      Named("root") = found.root, Named("sparse") = sparse,
                      Named("edf") = found.term_edf, Named("unpenalised") = found.unpenalised,
                      Named("loss") = found.loss, Named("penalty") = found.penalty,
                      Named("log_det") = found.log_det, Named("score") = found.score,
                      Named("inflation") = found.inflation, Named("converged") = found.converged,
                      Named("bounded") = found.bounded, Named("separated") = found.separated,
                      Named("at") = scores_at(at), Named("point") = found.point,
                      Named("curvature") = bind::curvature(found.curvature, rows));
}

}  // namespace

// See solve_rows() on the R side. A posterior is NULL if rounding leaves none.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_posteriors(const Rcpp::List& from, const Rcpp::NumericMatrix& lambda,
                          const Rcpp::IntegerVector& responses, const Rcpp::NumericVector& shapes,
                          const Rcpp::List& task) {
  basisreg::Problem problem = bind::problem(from, lambda.nrow(), shapes.size());
  bind::require(problem.rows != nullptr);
  basisreg::Primal primal(problem);
  primal.prepare({bind::vector(shapes), {}}, bind::Vector::Ones(lambda.nrow()));
  SEXP integrated = field(task, "integrated");
  const basisreg::Finish finish{
      bind::number(task, "finish") != 0,
      bind::number(task, "canonical") != 0,
      Rf_isNull(integrated) != 0 ? std::vector<bool>() : Rcpp::as<std::vector<bool>>(integrated),
      bind::matrix(field(task, "constraints")),
      bind::vector(field(task, "lower")),
      bind::vector(field(task, "upper")),
      bind::number(task, "ends_expected") != 0,
      bind::number(task, "sparing") != 0};
  List posteriors(responses.size());
  for (R_xlen_t k = 0; k < responses.size(); ++k) {
    const Index r = responses[k] - 1;
    const auto found = basisreg::find_posterior(
        problem, primal, bind::matrix(static_cast<SEXP>(lambda)).col(r), r, finish);
    if (!found) continue;
    basisreg::RowValues at;
    if (bind::number(task, "values") != 0) at = problem.rows->values(found->mode, r);
    posteriors[k] = from_posterior(*found, at, problem.rows);
  }
  return List::create(Named("posteriors") = posteriors, Named("sizes") = primal.sizes(),
                      Named("memory") = bind::memory(problem, problem.rows));
}

// The sum over j of values(i, j) times row index(i, j) of b. An index of 0 stands for zeros.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_indexed_product(const Rcpp::IntegerMatrix& index,
                                        const Rcpp::NumericVector& values,
                                        const Rcpp::NumericVector& b) {
  const auto multiples = bind::matrix(values);
  const auto from = bind::matrix(b);
  const auto places = bind::integers(index);
  bind::require(values.size() == index.size() &&
                (index.size() == 0 || places.maxCoeff() <= from.rows()));
  bind::Result out(places.rows(), from.cols());
  out.values.setZero();
  for (Index k = 0; k < from.cols(); ++k) {
    for (Index j = 0; j < places.cols(); ++j) {
      for (Index i = 0; i < places.rows(); ++i) {
        if (places(i, j) > 0) out.values(i, k) += multiples(i, j) * from(places(i, j) - 1, k);
      }
    }
  }
  return out.object;
}

// [[Rcpp::export(rng = false)]]
double cpp_concordance(const Rcpp::NumericVector& event, const Rcpp::NumericVector& weights,
                       SEXP first, SEXP last, SEXP rank) {
  const Index n = event.size();
  bind::require(weights.size() == n);
  return basisreg::concordance(bind::vector(event), bind::vector(weights), bind::labels(first, n),
                               bind::labels(last, n), bind::labels(rank, n));
}
