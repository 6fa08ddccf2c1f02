// The sparse factor of a posterior, and the tail probability of the tests that are made from it.
#include "bind.h"
#include "engine/saddlepoint.h"
#include "linalg/reach.h"
#include "linalg/supernodal.h"

using bind::field;
using bind::Matrix;

namespace {

bind::Indices from_zero(SEXP x) {
  const Rcpp::IntegerVector values(x);
  return {values.begin(), values.end()};
}

// See fit-factor.R.
basisreg::Supernodes as_supernodes(SEXP sparse) {
  basisreg::Supernodes shape(from_zero(field(sparse, "first")), from_zero(field(sparse, "starts")),
                             from_zero(field(sparse, "rows")));
  bind::require(shape.entries() == Rf_xlength(field(sparse, "values")));
  return shape;
}

}  // namespace

// L^-1 b; or if it is `transposed`, L'^-1 b.
// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_sparse_solve(const Rcpp::List& sparse, const Rcpp::NumericVector& b,
                                 bool transposed) {
  const basisreg::Supernodes shape = as_supernodes(sparse);
  Matrix out = bind::matrix(b).transpose();
  bind::require(out.cols() == shape.size());
  (transposed ? basisreg::solve_backward : basisreg::solve_forward)(
      shape, REAL(field(sparse, "values")), out);
  return out.transpose();
}

// [[Rcpp::export(rng = false)]]
Eigen::VectorXd cpp_sparse_squares(const Rcpp::List& sparse, const Rcpp::IntegerVector& row,
                                   const Rcpp::IntegerVector& column,
                                   const Rcpp::NumericVector& value, int rows) {
  bind::require(row.size() == value.size() && column.size() == value.size());
  return basisreg::inverse_squares(as_supernodes(sparse), REAL(field(sparse, "values")),
                                   {value.size(), row.begin(), column.begin(), value.begin()},
                                   rows);
}

// A root of the inverse of L L' among some of its columns, with a row for each. 0 gives zeros.
// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_sparse_root(const Rcpp::List& sparse, const Rcpp::IntegerVector& columns) {
  const basisreg::Supernodes shape = as_supernodes(sparse);
  bind::Indices wanted;
  for (const int column : columns) {
    bind::require(column >= 0 && column <= shape.size());
    wanted.push_back(column - 1);
  }
  return basisreg::inverse_root(shape, REAL(field(sparse, "values")), wanted);
}

// The blocks of that inverse among the columns of each level, which are a column of `columns`. Each
// block is a column of the result.
// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_sparse_blocks(const Rcpp::List& sparse, const Rcpp::IntegerMatrix& columns) {
  const basisreg::Supernodes shape = as_supernodes(sparse);
  const bind::Vector inverse = basisreg::selected_inverse(shape, REAL(field(sparse, "values")));
  const auto places = bind::integers(columns);
  bind::require(places.minCoeff() >= 0 && places.maxCoeff() <= shape.size());
  const bind::Index size = places.rows();
  Matrix out = Matrix::Zero(size * size, places.cols());
  for (bind::Index level = 0; level < places.cols(); ++level) {
    for (bind::Index k = 0; k < size * size; ++k) {
      const int a = places(k / size, level);
      const int b = places(k % size, level);
      if (a == 0 || b == 0) continue;
      const bind::Index entry = shape.find(std::max(a, b) - 1, std::min(a, b) - 1);
      bind::require(entry >= 0);
      out(k, level) = inverse[entry];
    }
  }
  return out;
}

// [[Rcpp::export(rng = false)]]
double cpp_positive_chance(const Rcpp::NumericVector& weights, const Rcpp::NumericVector& df) {
  bind::require(weights.size() == df.size());
  return basisreg::positive_chance(bind::vector(weights), bind::vector(df));
}
