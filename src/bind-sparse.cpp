// Splines, and passes over columns of which each row meets only a few.
#include <vector>

#include "bind-design.h"
#include "bind-rows.h"
#include "design/sparse.h"
#include "engine/bends.h"
#include "linalg/constraint.h"

using bind::Index;
using Rcpp::List;
using Rcpp::Named;

namespace {

// Adds the block of some splines of x; or with no `axes`, of its columns.
basisreg::RowBlock& add_spline_block(SEXP axes, SEXP x, basisreg::Rows& rows) {
  basisreg::RowBlock& block = rows.blocks.emplace_back();
  for (R_xlen_t j = 0; j < Rf_xlength(axes); ++j) {
    block.splines.push_back(bind::spline(VECTOR_ELT(axes, j)));
  }
  rows.n = Rf_nrows(x);
  block.inputs = Rf_ncols(x);
  block.x = bind::doubles(x, rows.n);
  bind::require(block.splines.empty() || block.inputs == Rf_xlength(axes));
  return block;
}

// See sparse_parts() on the R side. Each part that has levels is a group of its own.
basisreg::Rows part_rows(const List& parts, Index n) {
  basisreg::Rows rows;
  rows.n = n;
  for (R_xlen_t j = 0; j < parts.size(); ++j) {
    SEXP from = parts[j];
    basisreg::RowBlock& block =
        add_spline_block(bind::field(from, "axes"), bind::field(from, "x"), rows);
    bind::require(rows.n == n);
    block.cells = bind::equal_cells(bind::field(from, "cells"));
    block.multiplier = bind::doubles(bind::field(from, "multiplier"), n);
    const int* level = bind::labels(bind::field(from, "level"), n);
    if (level == nullptr) continue;
    block.group = static_cast<Index>(rows.groups.size());
    rows.groups.push_back({level, bind::count(from, "levels"), rows.count_nodes()});
  }
  return rows;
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
  basisreg::Rows rows;
  const basisreg::RowBlock& block = add_spline_block(axes, x, rows);
  bind::require(!block.splines.empty() && bind::matrix(map).rows() == block.size());
  bind::Result out(rows.n, bind::matrix(map).cols());
  basisreg::spline_columns(block, bind::matrix(map), input - 1, order, out.values);
  return out.object;
}

// [[Rcpp::export(rng = false)]]
Eigen::VectorXd cpp_spline_totals(SEXP axes, const Rcpp::NumericVector& x) {
  bind::require(Rf_xlength(axes) > 0);
  basisreg::Rows rows;
  add_spline_block(axes, x, rows);
  return basisreg::function_totals(rows);
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_sparse_values(const Rcpp::List& parts, const Rcpp::List& columns,
                                      const Rcpp::NumericVector& factors) {
  const basisreg::Columns data = bind::columns(columns);
  basisreg::Rows placed = part_rows(parts, data.rows);
  Index size = data.count();
  for (const basisreg::RowBlock& block : placed.blocks)
    size += block.size() * (block.group < 0 ? 1 : placed.groups[block.group].levels);
  const auto values = bind::matrix(factors);
  bind::require(values.rows() > 0 && data.weights == nullptr && values.cols() == size);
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
