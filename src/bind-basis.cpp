// Basis functions, kernels and local smoothing.
#include <algorithm>

#include "bind.h"
#include "design/basis.h"
#include "design/local.h"
#include "design/ties.h"
#include "linalg/cholesky.h"

using basisreg::Shape;

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_basis(const Rcpp::NumericVector& x, const Rcpp::NumericVector& centers,
                              int shape) {
  const auto points = bind::matrix(x);
  const auto middles = bind::matrix(centers);
  bind::require(points.cols() == middles.cols());
  bind::Result out(points.rows(), middles.rows());
  basisreg::evaluate_basis(points, middles, static_cast<Shape>(shape), out.values);
  return out.object;
}

// Products of all pairs of columns, with those of `a` changing fastest.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_row_products(const Rcpp::NumericVector& a, const Rcpp::NumericVector& b) {
  const auto left = bind::matrix(a);
  const auto right = bind::matrix(b);
  bind::require(left.rows() == right.rows());
  bind::Result out(left.rows(), left.cols() * right.cols());
  for (bind::Index j = 0; j < right.cols(); ++j) {
    out.values.middleCols(j * left.cols(), left.cols()) = right.col(j).asDiagonal() * left;
  }
  return out.object;
}

// For each term, the products of all columns of its variables, with the first changing fastest. A
// variable has `values`, and a factor the `codes` of their rows.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_plain_matrix(const Rcpp::List& terms, int rows, int columns) {
  bind::Result out(rows, columns);
  bind::Index first = 0;
  for (const Rcpp::List variables : terms) {
    if (first < columns) out.values.col(first).setOnes();
    bind::Index width = 1;
    for (SEXP variable : variables) {
      const Rcpp::NumericVector given(bind::field(variable, "values"));
      const auto values = bind::matrix(given);
      const int* codes = bind::labels(bind::field(variable, "codes"), rows);
      const bind::Index needed =
          codes == nullptr || rows == 0 ? rows : *std::max_element(codes, codes + rows);
      bind::require(values.rows() >= needed && first + width * values.cols() <= columns);
      // The first columns are read by all, so they are written last.
      for (bind::Index j = width * values.cols() - 1; j >= 0; --j) {
        const auto own = values.col(j / width);
        const auto earlier = out.values.col(first + j % width);
        auto product = out.values.col(first + j);
        if (codes == nullptr) {
          product = earlier.cwiseProduct(own.head(rows));
        } else {
          for (int i = 0; i < rows; ++i) product[i] = earlier[i] * own[codes[i] - 1];
        }
      }
      width *= values.cols();
    }
    first += width;
  }
  bind::require(first == columns);
  return out.object;
}

// The Kronecker product of some maps from B-splines to functions, the first changing fastest. Each
// function but the first loses its mean, given the `means` of the products of B-splines. Those add
// up to 1, so a constant is taken from a function by taking it from each multiple.
// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_centered_map(const Rcpp::List& maps, const Rcpp::NumericVector& means) {
  bind::Matrix out = bind::Matrix::Ones(1, 1);
  for (SEXP one : maps) {
    const auto map = bind::matrix(one);
    bind::Matrix wider(out.rows() * map.rows(), out.cols() * map.cols());
    for (bind::Index j = 0; j < map.cols(); ++j) {
      for (bind::Index i = 0; i < map.rows(); ++i) {
        wider.block(i * out.rows(), j * out.cols(), out.rows(), out.cols()) = map(i, j) * out;
      }
    }
    out.swap(wider);
  }
  bind::require(means.size() == out.rows());
  for (bind::Index j = 1; j < out.cols(); ++j) {
    out.col(j).array() -= out.col(j).dot(bind::vector(means));
  }
  return out;
}

// The pivoted Cholesky factor of the kernel matrix of x, which is never formed.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_kernel_factor(const Rcpp::NumericVector& x, int shape, double tolerance,
                             int max_rank) {
  const auto points = bind::matrix(x);
  const auto column = [&](bind::Index j, double* out) {
    Eigen::Map<bind::Matrix> values(out, points.rows(), 1);
    basisreg::evaluate_basis(points, points.middleRows(j, 1), static_cast<Shape>(shape), values);
  };
  return bind::low_rank(
      basisreg::pivoted_cholesky(bind::Vector::Ones(points.rows()), column, tolerance, max_rank));
}

// [[Rcpp::export(rng = false)]]
Rcpp::IntegerVector cpp_spread_points(const Rcpp::NumericVector& x, int count) {
  return bind::from_one(basisreg::spread_points(bind::matrix(x), count));
}

// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_hidden_units(const Rcpp::NumericVector& x, const Rcpp::NumericVector& weights) {
  bind::require(bind::matrix(x).cols() == bind::matrix(weights).rows());
  return basisreg::hidden_units(bind::matrix(x), bind::matrix(weights));
}

// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_hidden_gradient(const Rcpp::NumericVector& x, const Rcpp::NumericVector& units,
                                    const Rcpp::NumericVector& output,
                                    const Rcpp::NumericVector& residual) {
  return basisreg::hidden_gradient(bind::matrix(x), bind::matrix(units), bind::matrix(output),
                                   bind::matrix(residual));
}

// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_local_linear(const Rcpp::NumericVector& x, const Rcpp::NumericVector& at,
                                 const Rcpp::IntegerMatrix& neighbours,
                                 const Rcpp::NumericVector& closeness) {
  return basisreg::local_linear_weights(bind::matrix(x), bind::matrix(at),
                                        bind::integers(neighbours), bind::matrix(closeness));
}

// [[Rcpp::export(rng = false)]]
Eigen::VectorXd cpp_least_bends(SEXP entries, int responses, int kept) {
  const auto table = bind::matrix(entries);
  bind::require(kept >= 0 && kept + 2 <= table.cols() && 2 * responses + 3 <= table.rows());
  return basisreg::least_bends(table, responses, kept);
}
