// Passes over the rows of the data.
#include <vector>

#include "bind.h"
#include "core/cells.h"
#include "core/columns.h"

using bind::Index;
using Rcpp::_;
using Rcpp::List;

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
  return List::create(_["own"] = sums.own, _["data"] = sums.data, _["pairs"] = sums.pairs);
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_piecewise(const Rcpp::List& axis, const Rcpp::NumericVector& coefficients) {
  const Index rows = Rf_nrows(axis["x"]);
  bind::Result out(rows, bind::matrix(coefficients).cols());
  basisreg::evaluate_piecewise(as_axis(axis, rows), bind::matrix(coefficients), out.values);
  return out.object;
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
  out.values = (values.array().rowwise() - bind::vector(center).array().transpose()).rowwise() /
               bind::vector(scale).array().transpose();
  return out.object;
}
