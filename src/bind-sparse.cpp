// Splines, and passes over columns of which each row meets only a few.
#include <vector>

#include "bind-rows.h"
#include "design/sparse.h"
#include "engine/bends.h"
#include "linalg/constraint.h"

using bind::Index;
using Rcpp::List;
using Rcpp::Named;

namespace {

basisreg::Part spline_part(SEXP axes, SEXP x) {
  basisreg::Part out;
  for (R_xlen_t j = 0; j < Rf_xlength(axes); ++j) {
    out.splines.push_back(bind::spline(VECTOR_ELT(axes, j)));
  }
  out.rows = Rf_nrows(x);
  out.inputs = Rf_ncols(x);
  out.x = bind::doubles(x, out.rows);
  bind::require(out.splines.empty() || out.inputs == Rf_xlength(axes));
  return out;
}

// See sparse_parts() on the R side.
std::vector<basisreg::Part> as_parts(const List& parts, Index rows) {
  std::vector<basisreg::Part> out;
  for (R_xlen_t j = 0; j < parts.size(); ++j) {
    SEXP from = parts[j];
    basisreg::Part& part =
        out.emplace_back(spline_part(bind::field(from, "axes"), bind::field(from, "x")));
    bind::require(part.rows == rows);
    part.multiplier = bind::doubles(bind::field(from, "multiplier"), rows);
    part.level = bind::labels(bind::field(from, "level"), rows);
    part.levels = static_cast<Index>(bind::number(from, "levels"));
  }
  return out;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_spline_products(SEXP axis, bool curvature) {
  return bind::spline(axis).inner_products(curvature);
}

// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_bend_products(SEXP axis, const Rcpp::NumericVector& x,
                                  const Rcpp::NumericVector& weights) {
  bind::require(weights.size() == x.size());
  return basisreg::bend_products(bind::spline(axis), bind::vector(x), bind::vector(weights));
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_band_sums(SEXP axis, const Rcpp::NumericVector& x, const Rcpp::NumericVector& y,
                         SEXP weights) {
  bind::require(y.size() == x.size() &&
                (Rf_isNull(weights) != 0 || Rf_xlength(weights) == x.size()));
  const basisreg::BandSums sums =
      basisreg::band_sums(bind::spline(axis), bind::number(axis, "span"), bind::vector(x),
                          bind::vector(y), bind::vector(weights));
  return List::create(Named("gram") = sums.gram, Named("cross") = sums.cross,
                      Named("bends") = sums.bends);
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_fit_bends(const Rcpp::List& sums, const Rcpp::NumericVector& penalty) {
  const basisreg::BandSums own{bind::matrix(bind::field(sums, "gram")),
                               bind::vector(bind::field(sums, "cross")),
                               bind::matrix(bind::field(sums, "bends"))};
  bind::require(own.bends.cols() == penalty.size() && own.cross.size() == penalty.size() + 2 &&
                own.gram.cols() == own.cross.size());
  const basisreg::BandFit fit = basisreg::fit_bends(own, bind::vector(penalty));
  return List::create(Named("squares") = fit.squares, Named("edf") = fit.edf,
                      Named("explained") = fit.explained, Named("log_det") = fit.log_det);
}

// [[Rcpp::export(rng = false)]]
Eigen::VectorXd cpp_pool_neighbours(const Rcpp::NumericVector& x, double decay) {
  return basisreg::pool_neighbours(bind::vector(x), decay);
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_spline_columns(SEXP axes, const Rcpp::NumericVector& x,
                                       const Rcpp::NumericVector& map, int input = 1,
                                       int order = 0) {
  const basisreg::Part part = spline_part(axes, x);
  bind::require(!part.splines.empty() && bind::matrix(map).rows() == part.size());
  bind::Result out(part.rows, bind::matrix(map).cols());
  basisreg::spline_columns(part, bind::matrix(map), input - 1, order, out.values);
  return out.object;
}

// [[Rcpp::export(rng = false)]]
Eigen::VectorXd cpp_spline_totals(SEXP axes, const Rcpp::NumericVector& x) {
  bind::require(Rf_xlength(axes) > 0);
  return basisreg::spline_totals(spline_part(axes, x));
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_sparse_values(const Rcpp::List& parts, const Rcpp::List& columns,
                                      const Rcpp::NumericVector& factors) {
  const basisreg::Columns data = bind::columns(columns);
  const std::vector<basisreg::Part> placed = as_parts(parts, data.rows);
  const auto values = bind::matrix(factors);
  bind::require(values.rows() > 0 && data.weights == nullptr &&
                values.cols() == data.count() + basisreg::count_functions(placed));
  bind::Result out(data.rows, values.rows() > 1 ? 2 : 1);
  basisreg::sparse_values(placed, data, values, out.values);
  return out.object;
}

// For each column of `bounds`, the nearest `points`; and what is `held` at the last.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_nearest_feasible(const Rcpp::NumericVector& normals,
                                const Rcpp::NumericVector& bounds) {
  const auto directions = bind::matrix(normals);
  const auto least = bind::matrix(bounds);
  bind::require(directions.cols() == least.rows());
  bind::Result points(directions.rows(), least.cols());
  basisreg::Nearest nearest;
  for (Index j = 0; j < least.cols(); ++j) {
    nearest = basisreg::nearest_feasible(directions, least.col(j));
    points.values.col(j) = nearest.point;
  }
  return List::create(Named("points") = points.object, Named("held") = nearest.held);
}
