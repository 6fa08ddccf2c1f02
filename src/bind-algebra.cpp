// Dense algebra, and the settings of the core.
#include <chrono>
#include <string>

#include "bind.h"
#include "linalg/cholesky.h"
#include "linalg/product.h"
#include "linalg/qr.h"
#include "linalg/runtime.h"
#include "linalg/simd.h"

using basisreg::view;
using Rcpp::Named;

namespace {

// A progress bar is drawn no more often than this, so R need not be called more often.
constexpr std::chrono::milliseconds kBetweenTicks{100};

// Stops if the user asks, and keeps any progress bar moving. Rcpp turns a jump out of the R code
// into an exception, so the core unwinds as it does for an interrupt.
void attend_to_user() {
  static std::chrono::steady_clock::time_point ticked;
  Rcpp::checkUserInterrupt();
  const auto now = std::chrono::steady_clock::now();
  if (now - ticked < kBetweenTicks) return;
  ticked = now;
  const Rcpp::Function tick = Rcpp::Environment::namespace_env("basisreg")["tick"];
  tick();
}

}  // namespace

// [[Rcpp::init]]
void connect_core(DllInfo* dll) {
  static_cast<void>(dll);
  const auto threads = [] {
    const Rcpp::Function count = Rcpp::Environment::namespace_env("basisreg")["thread_count"];
    return Rcpp::as<int>(count());
  };
  basisreg::set_host({threads, attend_to_user});
}

// Limits the width of the vector kernels, and names those then in use.
// [[Rcpp::export(rng = false)]]
std::string cpp_limit_lanes(int lanes) {
  basisreg::limit_lanes(lanes);
  return basisreg::kernels().name;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_multiply(const Rcpp::NumericVector& a, const Rcpp::NumericVector& b,
                                 bool transpose_a = false, bool transpose_b = false) {
  const basisreg::View left = transpose_a ? view(bind::matrix(a)).t() : view(bind::matrix(a));
  const basisreg::View right = transpose_b ? view(bind::matrix(b)).t() : view(bind::matrix(b));
  bind::require(left.cols == right.rows);
  bind::Result out(left.rows, right.cols);
  out.values.setZero();
  basisreg::add_product(1, left, right, out.values);
  return out.object;
}

// a a'
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_outer_gram(const Rcpp::NumericVector& a) {
  const basisreg::View rows = view(bind::matrix(a));
  bind::Result out(rows.rows, rows.rows);
  basisreg::outer_gram(rows, out.values);
  return out.object;
}

// The lower factor of a + I, or NULL if that is not positive definite.
// [[Rcpp::export(rng = false)]]
SEXP cpp_cholesky_plus_identity(const Rcpp::NumericVector& a) {
  const auto values = bind::matrix(a);
  bind::Result out(values.rows(), values.rows());
  out.values = values;
  out.values.diagonal().array() += 1;
  return basisreg::cholesky(out.values) ? static_cast<SEXP>(out.object) : R_NilValue;
}

// l'^-1 (I - q q') l^-1: the inverse of the covariance l l', with the whitened columns q removed.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_dual_projection(const Rcpp::NumericVector& lower,
                                        const Rcpp::NumericVector& q) {
  bind::require(bind::matrix(lower).rows() == bind::matrix(q).rows());
  const bind::Matrix root = basisreg::invert_upper(view(bind::matrix(lower)).t());
  const bind::Matrix removed = basisreg::product(view(root), view(bind::matrix(q)));
  bind::Result out(root.rows(), root.rows());
  basisreg::outer_gram(view(root), out.values, basisreg::kUpperLeft);
  basisreg::add_product(-1, view(removed), view(removed).t(), out.values);
  return out.object;
}

// The diagonal of the same, for half the work.
// [[Rcpp::export(rng = false)]]
Eigen::VectorXd cpp_dual_complement(const Rcpp::NumericVector& lower,
                                    const Rcpp::NumericVector& q) {
  bind::require(bind::matrix(lower).rows() == bind::matrix(q).rows());
  const bind::Matrix root = basisreg::invert_upper(view(bind::matrix(lower)).t());
  bind::Vector out = -basisreg::product(view(root), view(bind::matrix(q))).rowwise().squaredNorm();
  for (bind::Index j = 0; j < out.size(); ++j)
    out.head(j + 1) += root.col(j).head(j + 1).cwiseAbs2();
  return out;
}

// b l'^-1, which solves l x = b for each row of b.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_solve_rows(const Rcpp::NumericVector& b, const Rcpp::NumericVector& lower) {
  const auto rows = bind::matrix(b);
  bind::require(rows.cols() == bind::matrix(lower).rows());
  bind::Result out(rows.rows(), rows.cols());
  out.values = rows;
  basisreg::solve_right(view(bind::matrix(lower)).t(), out.values);
  return out.object;
}

// A factor f with f f' = a, but for a remainder with no diagonal entry above `tolerance`. A
// positive `max_rank` may stop it sooner.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_gram_factor(const Rcpp::NumericVector& a, double tolerance, int max_rank = 0) {
  const auto values = bind::matrix(a);
  const auto column = [&](bind::Index j, double* out) {
    Eigen::Map<bind::Vector>(out, values.rows()) = values.col(j);
  };
  const bind::Index rank = max_rank > 0 ? max_rank : values.rows();
  return bind::low_rank(basisreg::pivoted_cholesky(values.diagonal(), column, tolerance, rank));
}

// The independent columns of a, and all its columns in the orthonormal basis that those give.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_independent(const Rcpp::NumericVector& a) {
  bind::Indices kept;
  bind::Matrix rotated = bind::matrix(a);
  const basisreg::Qr qr = basisreg::factor_independent(rotated, kept);
  qr.apply_qt(rotated);
  return Rcpp::List::create(Named("kept") = bind::from_one(kept),
                            Named("r") = bind::Matrix(rotated.topRows(qr.tau.size())));
}
