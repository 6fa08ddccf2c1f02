// What is checked and surveyed in a model's variables before its terms learn.
#include "bind.h"
#include "design/columns.h"
#include "design/serial.h"
#include "design/survey.h"
#include "engine/scan.h"
#include "linalg/sort.h"

using bind::Index;
using Rcpp::List;
using Rcpp::Named;

// The place of the first value that is not finite, or 0.
// [[Rcpp::export(rng = false)]]
double cpp_first_not_finite(SEXP x) {
  // A read-only pointer spares a copy of values that R shares between objects.
  const Rcpp::Shield<SEXP> values(Rf_coerceVector(x, REALSXP));
  const Index size = Rf_xlength(values);
  const Index place =
      basisreg::first_not_finite(Eigen::Map<const bind::Vector>(REAL_RO(values), size));
  return place < size ? static_cast<double>(place + 1) : 0;
}

// Changes its argument, which must be a matrix that nothing else uses. R counts the result of
// model.matrix() as shared, so `rownames<-` would cost a copy of all its values.
// [[Rcpp::export(rng = false)]]
SEXP cpp_drop_row_names(SEXP x) {
  const Rcpp::Shield<SEXP> names(Rf_shallow_duplicate(Rf_getAttrib(x, R_DimNamesSymbol)));
  if (Rf_isNull(names) == 0) {
    SET_VECTOR_ELT(names, 0, R_NilValue);
    Rf_setAttrib(x, R_DimNamesSymbol, names);
  }
  return x;
}

// The `extent` and the `support` of each column.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_supports(const Rcpp::NumericVector& x, int bins) {
  const auto values = bind::matrix(x);
  bind::require(values.rows() > 0);
  bind::Result extent(2, values.cols());
  List support(values.cols());
  for (Index j = 0; j < values.cols(); ++j) {
    const bind::Matrix intervals = basisreg::occupied_intervals(values.col(j), bins);
    extent.values(0, j) = intervals(0, 0);
    extent.values(1, j) = intervals(intervals.rows() - 1, 1);
    support[j] = intervals;
  }
  return List::create(Named("extent") = extent.object, Named("support") = support);
}

// [[Rcpp::export(rng = false)]]
Eigen::VectorXd cpp_sort(const Rcpp::NumericVector& x, bool distinct = false) {
  return distinct ? basisreg::sorted_distinct(bind::vector(x)) : basisreg::sorted(bind::vector(x));
}

// For each column, its `values` and `tolerance` if it shows rounding, and else NULL.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_rounding(const Rcpp::NumericVector& x) {
  const auto values = bind::matrix(x);
  bind::require(values.rows() > 0);
  List out(values.cols());
  for (Index j = 0; j < values.cols(); ++j) {
    const auto found = basisreg::find_rounding(basisreg::sorted_distinct(values.col(j)));
    if (!found.shown) continue;
    out[j] = List::create(Named("values") = found.values, Named("tolerance") = found.tolerance);
  }
  return out;
}

// The tally of one column of x that has a bin for each row.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_tally_each(const Rcpp::NumericVector& x, int column) {
  const auto values = bind::matrix(x);
  bind::require(column <= values.cols());
  bind::Result out(3, values.rows());
  out.values.row(0) = basisreg::sorted(values.col(column - 1));
  out.values.row(1) = out.values.row(0);
  out.values.row(2).setOnes();
  return out.object;
}

// At some rising shares of the rows.
// [[Rcpp::export(rng = false)]]
Eigen::VectorXd cpp_tally_quantiles(const Rcpp::NumericVector& tally,
                                    const Rcpp::NumericVector& shares) {
  bind::require(bind::matrix(tally).rows() == 3 && tally.size() > 0);
  return basisreg::tally_quantiles(bind::matrix(tally), bind::vector(shares));
}

// Of one column of x.
// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_tally(const Rcpp::NumericVector& x, int column,
                          const Rcpp::NumericVector& intervals, int bins) {
  const auto values = bind::matrix(x);
  bind::require(values.rows() > 0 && column <= values.cols() &&
                bind::matrix(intervals).cols() == 2);
  return basisreg::tally_intervals(values.col(column - 1), bind::matrix(intervals), bins);
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_spacing(const Rcpp::NumericVector& support) {
  const auto intervals = bind::matrix(support);
  bind::require(intervals.rows() > 0 && intervals.cols() == 2);
  const bool points = intervals.col(0) == intervals.col(1);
  return List::create(Named("span") = intervals(intervals.rows() - 1, 1) - intervals(0, 0),
                      Named("gaps") = basisreg::sorted_gaps(intervals),
                      Named("points") = points ? static_cast<double>(intervals.rows()) : R_PosInf);
}

// As make_axis() on the R side describes it.
// [[Rcpp::export(rng = false)]]
SEXP cpp_axis(SEXP support, double count, double most) {
  const auto intervals = bind::matrix(support);
  bind::require(intervals.rows() > 0 && intervals.cols() == 2);
  const std::vector<double> cells = basisreg::occupied_cells(intervals, count, most);
  if (cells.empty()) return R_NilValue;
  const double origin = intervals(0, 0);
  return List::create(Named("origin") = origin,
                      Named("scale") = count / (intervals(intervals.rows() - 1, 1) - origin),
                      Named("cells") = cells);
}

// [[Rcpp::export(rng = false)]]
double cpp_covering_width(double span, SEXP gaps, double count) {
  return basisreg::covering_width(span, bind::vector(gaps), count);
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

// For each row, the `previous` one in its group and the `gap` in time from it; the `count` of rows
// that have one, and the `least` and the `most` gap. `sorted` is NULL if the rows are in order.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_link_rows(const Rcpp::NumericVector& time, SEXP group, SEXP sorted) {
  const Index n = time.size();
  const int* own = bind::labels(group, n);
  const int* order = bind::labels(sorted, n);
  Rcpp::IntegerVector previous(Rcpp::no_init(n));
  Rcpp::NumericVector gap(Rcpp::no_init(n));
  const basisreg::Gaps gaps =
      basisreg::link_rows(bind::vector(time), own, order, previous.begin(), gap.begin());
  return List::create(Named("previous") = previous, Named("gap") = gap, Named("count") = gaps.count,
                      Named("least") = gaps.least, Named("most") = gaps.most);
}

// [[Rcpp::export(rng = false)]]
double cpp_step_score(const Rcpp::NumericVector& y, const Rcpp::NumericVector& precision,
                      double rate) {
  bind::require(precision.size() == y.size());
  return basisreg::step_score(bind::vector(y), bind::vector(precision), rate);
}

// [[Rcpp::export(rng = false)]]
double cpp_log_sum(const Rcpp::NumericVector& x) { return basisreg::log_sum(bind::vector(x)); }
