// The solver, and the profile of one term in its lambda.
#include <cmath>

#include "bind.h"
#include "engine/lambda.h"
#include "engine/profile.h"
#include "linalg/refine.h"
#include "linalg/ridge.h"

using basisreg::Profile;
using basisreg::Ridge;
using bind::Vector;
using Rcpp::List;
using Rcpp::Named;

namespace {

// These pointers live for one search. No fit holds one.
template <typename Object>
SEXP hand_over(Object object) {
  return Rcpp::XPtr<Object>(new Object(std::move(object)));
}

template <typename Object>
const Object& borrow(SEXP pointer) {
  return *Rcpp::XPtr<Object>(pointer);
}

Vector reml(const Ridge& rest, const Profile& profile, int response, const Vector& lambda, double n,
            double noise_floor) {
  const double df = n - static_cast<double>(rest.unpenalised);
  return basisreg::profile_reml(profile, response, lambda, df, noise_floor).array() +
         rest.log_det / 2;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP cpp_ridge(const Rcpp::NumericVector& x, const Rcpp::NumericVector& penalty,
               const Rcpp::NumericVector& y) {
  bind::require(penalty.size() == bind::matrix(x).cols() &&
                bind::matrix(x).rows() == bind::matrix(y).rows());
  return hand_over(basisreg::factor_ridge(bind::matrix(x), bind::vector(penalty), bind::matrix(y)));
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_ridge_solution(SEXP pointer, int columns) {
  const auto& ridge = borrow<Ridge>(pointer);
  return List::create(Named("coefficients") = basisreg::ridge_coefficients(ridge, columns),
                      Named("root") = basisreg::ridge_root(ridge, columns),
                      Named("minimum") = basisreg::ridge_minimum(ridge),
                      Named("log_det") = ridge.log_det, Named("kept") = bind::from_one(ridge.kept),
                      Named("unpenalised") = static_cast<int>(ridge.unpenalised));
}

// As cpp_ridge_solution(), but for the minimum; or NULL where only QR is accurate.
// [[Rcpp::export(rng = false)]]
SEXP cpp_solve_normal(const Rcpp::NumericVector& x, const Rcpp::NumericVector& penalty,
                      const Rcpp::NumericVector& y) {
  bind::require(penalty.size() == bind::matrix(x).cols() &&
                bind::matrix(x).rows() == bind::matrix(y).rows());
  const auto out = basisreg::solve_normal(bind::matrix(x), bind::vector(penalty), bind::matrix(y));
  if (!out) return R_NilValue;
  return List::create(
      Named("coefficients") = out->coefficients, Named("root") = out->root,
      Named("log_det") = out->log_det, Named("kept") = Rcpp::seq_len(penalty.size()),
      Named("unpenalised") = static_cast<int>((bind::vector(penalty).array() == 0).count()));
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_profile(SEXP rest, const Rcpp::NumericVector& z, int columns) {
  bind::require(bind::matrix(z).rows() <= borrow<Ridge>(rest).rotated.rows());
  return hand_over(basisreg::make_profile(borrow<Ridge>(rest), bind::matrix(z), columns));
}

// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_profile_rotation(SEXP profile) { return borrow<Profile>(profile).rotation; }

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector cpp_lambda_range(SEXP profile, double floor) {
  const basisreg::Interval range = basisreg::lambda_range(borrow<Profile>(profile), floor);
  return {range.lower, range.upper};
}

// [[Rcpp::export(rng = false)]]
Eigen::VectorXd cpp_profile_reml(SEXP rest, SEXP profile, int response,
                                 const Rcpp::NumericVector& lambda, double n, double noise_floor) {
  return reml(borrow<Ridge>(rest), borrow<Profile>(profile), response - 1, bind::vector(lambda), n,
              noise_floor);
}

// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_profile_sums(SEXP profile, int response, const Rcpp::NumericVector& lambda,
                                 const Rcpp::NumericVector& rotated,
                                 const Rcpp::NumericVector& residual,
                                 const Rcpp::NumericVector& leverage) {
  return basisreg::profile_row_sums(borrow<Profile>(profile), response - 1, bind::vector(lambda),
                                    bind::matrix(rotated), bind::vector(residual),
                                    bind::vector(leverage));
}

// The best lambda in `range` by the R function `score`, and its score.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector cpp_best_lambda(const Rcpp::Function& score, const Rcpp::NumericVector& range) {
  const auto call = [&](const Vector& lambda) { return Rcpp::as<Vector>(score(lambda)); };
  const basisreg::BestLambda best = basisreg::minimise_lambda(call, {range[0], range[1]});
  return {best.lambda, best.score};
}

// The same for the marginal likelihood, which is too quick to go through R.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector cpp_best_reml(SEXP rest, SEXP profile, int response,
                                  const Rcpp::NumericVector& range, double n, double noise_floor) {
  const auto& ridge = borrow<Ridge>(rest);
  const auto& term = borrow<Profile>(profile);
  const auto score = [&](const Vector& lambda) {
    return reml(ridge, term, response - 1, lambda, n, noise_floor);
  };
  const basisreg::BestLambda best = basisreg::minimise_lambda(score, {range[0], range[1]});
  return {best.lambda, best.score};
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_refine(const Rcpp::NumericVector& x, const Rcpp::NumericVector& x_low,
                      const Rcpp::NumericVector& y, const Rcpp::NumericVector& weights,
                      const Rcpp::NumericVector& coefficients, const Rcpp::NumericVector& root) {
  bind::require(x.size() == x_low.size() && y.size() == weights.size());
  const basisreg::LeastSquares out = basisreg::refine_least_squares(
      bind::matrix(x), bind::matrix(x_low), bind::vector(y), bind::vector(weights),
      {bind::vector(coefficients), bind::matrix(root), 0});
  return List::create(Named("coefficients") = out.coefficients, Named("root") = out.root,
                      Named("rss") = out.rss);
}

// [[Rcpp::export(rng = false)]]
Eigen::VectorXd cpp_power_error(const Rcpp::NumericVector& x, int power,
                                const Rcpp::NumericVector& rounded) {
  bind::require(x.size() == rounded.size());
  return basisreg::power_error(bind::vector(x), power, bind::vector(rounded));
}
