// Families of responses.
#include "bind.h"
#include "likelihood/tweedie.h"
#include "likelihood/working.h"

using Rcpp::Named;

// [[Rcpp::export(rng = false)]]
Eigen::VectorXd cpp_tweedie_series(const Rcpp::NumericVector& z, double shape) {
  return basisreg::tweedie_series(bind::vector(z), shape);
}

// `weights` has one for each row, or else is 1.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_canonical_working(int link, const Rcpp::NumericVector& predictor, SEXP observed,
                                 const Rcpp::NumericVector& weights) {
  const bind::Index rows = predictor.size();
  bind::require(weights.size() == rows || (weights.size() == 1 && weights[0] == 1));
  Rcpp::NumericVector means(Rcpp::no_init(rows));
  Rcpp::NumericVector information(Rcpp::no_init(rows));
  Rcpp::NumericVector score(Rcpp::no_init(rows));
  const double deviance = basisreg::canonical_working(
      static_cast<basisreg::Canonical>(link), bind::vector(predictor),
      bind::doubles(observed, rows), weights.size() == rows ? weights.begin() : nullptr,
      means.begin(), information.begin(), score.begin());
  return Rcpp::List::create(Named("mu") = means, Named("working") = information,
                            Named("score") = score, Named("deviance") = deviance);
}

// See with_working() on the R side.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector cpp_working_sums(const Rcpp::List& now, const Rcpp::List& last, double growth) {
  const bind::Index rows = Rf_xlength(bind::field(now, "eta"));
  const auto working = [rows](SEXP from) {
    const auto values = [&](const char* name) {
      const double* out = bind::doubles(bind::field(from, name), rows);
      bind::require(out != nullptr);
      return out;
    };
    return basisreg::Working{values("eta"), values("working"), values("score")};
  };
  const bind::Vector sums = basisreg::working_sums(rows, working(now), working(last), growth);
  return Rcpp::NumericVector::create(Named("weight") = sums[0], Named("squares") = sums[1],
                                     Named("change") = sums[2], Named("falling") = sums[3],
                                     Named("rising") = sums[4], Named("moved") = sums[5],
                                     Named("gained") = sums[6]);
}
