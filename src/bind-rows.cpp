// Passes over the rows of the data, and the functions on cells that their sums serve.
#include <algorithm>
#include <utility>
#include <vector>

#include "bind.h"
#include "core/cells.h"
#include "core/columns.h"
#include "core/piecewise.h"
#include "core/simd.h"

using bind::Index;
using Rcpp::List;
using Rcpp::Named;

namespace {

// The core keeps these pointers, so a converted copy would not do.
const double* doubles(SEXP x, Index rows) {
  if (Rf_isNull(x) != 0) return nullptr;
  bind::require(TYPEOF(x) == REALSXP && Rf_nrows(x) == rows);
  return REAL(x);
}

// See column_set() on the R side.
basisreg::Columns as_columns(const List& set) {
  const auto rows = static_cast<Index>(Rcpp::as<double>(set["n"]));
  basisreg::Columns out{{}, doubles(set["weights"], rows), rows};
  const List blocks = set["blocks"];
  for (R_xlen_t b = 0; b < blocks.size(); ++b) {
    const double* data = doubles(blocks[b], rows);
    const Index count = data == nullptr ? 1 : Rf_ncols(blocks[b]);
    for (Index j = 0; j < count; ++j)
      out.columns.push_back({data == nullptr ? data : data + j * rows, 0, 1});
  }
  const Rcpp::NumericVector shift = set["shift"];
  const Rcpp::NumericVector scale = set["scale"];
  bind::require(shift.size() <= out.count());
  for (Index j = 0; j < shift.size(); ++j) {
    basisreg::Column& column = out.columns[out.count() - shift.size() + j];
    column.shift = shift[j];
    column.factor = 1 / scale[j];
  }
  return out;
}

// See place_rows() on the R side.
basisreg::Axis as_axis(const List& axis, Index rows) {
  SEXP level = axis["level"];
  const int* codes = Rf_isNull(level) != 0 ? nullptr : INTEGER(level);
  return {doubles(axis["x"], rows),        codes,
          Rcpp::as<int>(axis["levels"]),   Rcpp::as<double>(axis["origin"]),
          Rcpp::as<double>(axis["scale"]), bind::vector(axis["cells"])};
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_triangle(const Rcpp::List& columns) {
  return basisreg::triangle(as_columns(columns));
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_cell_sums(const Rcpp::List& axes, const Rcpp::List& columns, bool surface) {
  const basisreg::Columns data = as_columns(columns);
  std::vector<basisreg::Axis> placed;
  for (R_xlen_t j = 0; j < axes.size(); ++j) placed.push_back(as_axis(axes[j], data.rows));
  const basisreg::CellSums sums = surface ? basisreg::surface_sums(placed.at(0), placed.at(1), data)
                                          : basisreg::additive_sums(placed, data);
  return List::create(Named("own") = sums.own, Named("data") = sums.data,
                      Named("pairs") = sums.pairs);
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_piecewise(const Rcpp::List& axis, const Rcpp::NumericVector& coefficients) {
  const Index rows = Rf_nrows(axis["x"]);
  bind::Result out(rows, bind::matrix(coefficients).cols());
  basisreg::evaluate_piecewise(as_axis(axis, rows), bind::matrix(coefficients), out.values);
  return out.object;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_within_cells(const Rcpp::NumericVector& map,
                                     const Rcpp::NumericVector& values) {
  const auto left = bind::matrix(map);
  const auto right = bind::matrix(values);
  bind::require(right.rows() % left.cols() == 0);
  bind::Result out(right.rows() / left.cols() * left.rows(), right.cols());
  basisreg::within_cells(left, right, out.values);
  return out.object;
}

// Orthonormal functions that span the columns of `first` and `second`.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_cell_functions(const Rcpp::NumericVector& first, const Rcpp::NumericVector& second,
                              const Rcpp::NumericVector& mass, const Rcpp::NumericVector& fit) {
  const Index rows = basisreg::kOrder * mass.size();
  bind::require(bind::matrix(first).rows() == rows && bind::matrix(second).rows() == rows);
  bind::Matrix values(rows, bind::matrix(first).cols() + bind::matrix(second).cols());
  values << bind::matrix(first), bind::matrix(second);
  bind::Result out(rows, std::min(rows, values.cols()));
  const bind::Matrix r = basisreg::orthonormal_functions(std::move(values), bind::vector(mass),
                                                         bind::matrix(fit), out.values);
  return List::create(Named("coefficients") = out.object,
                      Named("r") = bind::Matrix(r.rightCols(bind::matrix(second).cols())));
}

// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_cell_gram(const Rcpp::NumericVector& coefficients,
                              const Rcpp::NumericVector& sums) {
  bind::require(sums.size() == 2 * bind::matrix(coefficients).rows());
  return basisreg::piecewise_gram(bind::matrix(coefficients), bind::vector(sums));
}

// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_ranges(const Rcpp::NumericVector& x) {
  return basisreg::column_ranges(bind::matrix(x));
}

// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_moments(const Rcpp::NumericVector& x, const Rcpp::NumericVector& weights) {
  bind::require(weights.size() > 0 && weights.size() == bind::matrix(x).rows());
  return basisreg::column_moments(bind::matrix(x), bind::vector(weights));
}

// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_intervals(const Rcpp::NumericVector& x, int bins) {
  return basisreg::occupied_intervals(bind::vector(x), bins);
}

// (x - center) / scale, column by column.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_standardise(const Rcpp::NumericVector& x, const Rcpp::NumericVector& center,
                                    const Rcpp::NumericVector& scale) {
  const auto values = bind::matrix(x);
  bind::require(center.size() == values.cols() && scale.size() == values.cols());
  bind::Result out(values.rows(), values.cols());
  basisreg::standardise(values, bind::vector(center), bind::vector(scale), out.values);
  return out.object;
}

// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_standardised_gram(const Rcpp::NumericVector& x,
                                      const Rcpp::NumericVector& center,
                                      const Rcpp::NumericVector& scale) {
  bind::require(center.size() == bind::matrix(x).cols() && scale.size() == center.size());
  return basisreg::standardised_gram(bind::matrix(x), bind::vector(center), bind::vector(scale));
}

// [[Rcpp::export(rng = false)]]
Eigen::VectorXd cpp_standardised_cross(const Rcpp::NumericVector& x,
                                       const Rcpp::NumericVector& center,
                                       const Rcpp::NumericVector& scale,
                                       const Rcpp::NumericVector& v) {
  bind::require(x.size() == v.size() * center.size() && scale.size() == center.size());
  return basisreg::standardised_cross(bind::matrix(x), bind::vector(center), bind::vector(scale),
                                      bind::vector(v));
}
