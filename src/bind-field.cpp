// Gaussian processes on many sites.
#include "bind.h"
#include "prior/field.h"
#include "prior/kernel-slope.h"
#include "prior/krige.h"
#include "prior/tree.h"

using Rcpp::Named;

namespace {

// A list of `sites`, `nuggets` and `scales`, each of those with a `map`, `variance` and `shape`.
basisreg::Field as_field(const Rcpp::List& field) {
  basisreg::Field out{
      bind::matrix(bind::field(field, "sites")), bind::vector(bind::field(field, "nuggets")), {}};
  const bind::Index inputs = out.sites.cols();
  bind::require(out.nuggets.size() == out.sites.rows() && out.sites.size() > 0 &&
                inputs <= basisreg::kMostInputs);
  for (SEXP scale : Rcpp::List(bind::field(field, "scales"))) {
    out.scales.push_back({bind::matrix(bind::field(scale, "map")), bind::number(scale, "variance"),
                          static_cast<basisreg::Shape>(bind::number(scale, "shape"))});
    bind::require(out.scales.back().map.rows() == inputs && out.scales.back().map.cols() == inputs);
  }
  return out;
}

// A matrix of points; or a list of `points`, `multiples` and a `direction`.
basisreg::Targets as_targets(SEXP from, bind::Index inputs) {
  basisreg::Targets out;
  out.points = bind::matrix(Rf_isNewList(from) != 0 ? bind::field(from, "points") : from);
  if (Rf_isNewList(from) != 0) {
    out.multiples = bind::matrix(bind::field(from, "multiples"));
    out.direction = bind::vector(bind::field(from, "direction"));
    bind::require(out.multiples.rows() == out.points.rows() && out.multiples.cols() == 2 &&
                  out.direction.size() == inputs);
  }
  bind::require(out.points.cols() == inputs);
  return out;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::IntegerVector cpp_tree_order(const Rcpp::NumericVector& x) {
  bind::require(bind::matrix(x).cols() <= basisreg::kMostInputs);
  return bind::from_one(basisreg::tree_order(bind::matrix(x)));
}

// The neighbours count from 0.
// [[Rcpp::export(rng = false)]]
Rcpp::IntegerMatrix cpp_link_sites(const Rcpp::NumericVector& sites, int count) {
  const auto x = bind::matrix(sites);
  bind::require(x.cols() <= basisreg::kMostInputs && count >= 0);
  Rcpp::IntegerMatrix out(Rcpp::no_init(count + 1, static_cast<int>(x.rows())));
  basisreg::link_sites(x, {out.begin(), count + 1, x.rows()});
  return out;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_field_weights(const Rcpp::List& field,
                                      const Rcpp::IntegerMatrix& neighbours) {
  const basisreg::Field own = as_field(field);
  bind::require(neighbours.ncol() == own.sites.rows());
  bind::Result out(neighbours.nrow(), neighbours.ncol());
  basisreg::field_weights(own, bind::integers(neighbours), out.values);
  return out.object;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_whiten(const Rcpp::IntegerMatrix& neighbours,
                               const Rcpp::NumericVector& weights, int how,
                               const Rcpp::NumericVector& columns) {
  const auto x = bind::matrix(columns);
  bind::require(x.rows() == neighbours.ncol() && weights.size() == neighbours.size());
  bind::Result out(x.rows(), x.cols());
  basisreg::whiten(bind::integers(neighbours), bind::matrix(weights),
                   static_cast<basisreg::Whitening>(how), x, out.values);
  return out.object;
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_field_slopes(const Rcpp::List& field, const Rcpp::IntegerMatrix& neighbours,
                            const Rcpp::NumericVector& columns) {
  const basisreg::Field own = as_field(field);
  const auto x = bind::matrix(columns);
  bind::require(neighbours.ncol() == own.sites.rows() && x.rows() == own.sites.rows());
  const auto found = basisreg::field_slopes(own, bind::integers(neighbours), x);
  return Rcpp::List::create(Named("squares") = found.squares,
                            Named("determinant") = found.determinant,
                            Named("information") = found.information);
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_krige(const Rcpp::List& field, const Rcpp::NumericVector& columns, SEXP targets,
                     int size, int spread) {
  const basisreg::Field own = as_field(field);
  const auto x = bind::matrix(columns);
  bind::require(x.rows() == own.sites.rows() && size > 1);
  const auto found = basisreg::krige(own, x, as_targets(targets, own.sites.cols()), size,
                                     static_cast<basisreg::Spread>(spread));
  return Rcpp::List::create(Named("values") = found.values, Named("spread") = found.spread);
}

// The sites count from 0.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_kriging_weights(const Rcpp::List& field, SEXP targets, int size, bool spread_out,
                               int spread) {
  const basisreg::Field own = as_field(field);
  const basisreg::Targets at = as_targets(targets, own.sites.cols());
  bind::require(size > 1);
  Rcpp::IntegerMatrix sites(Rcpp::no_init(static_cast<int>(at.points.rows()), size));
  const auto found =
      basisreg::kriging_weights(own, at, spread_out, static_cast<basisreg::Spread>(spread),
                                {sites.begin(), sites.nrow(), size});
  return Rcpp::List::create(Named("sites") = sites, Named("weights") = found.values,
                            Named("spread") = found.spread);
}

// A derivative of a kernel in one `input` of its first points, which counts from 1.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_kernel_slope(const Rcpp::NumericVector& first,
                                     const Rcpp::NumericVector& second, int shape, int input,
                                     int order) {
  const auto a = bind::matrix(first);
  const auto b = bind::matrix(second);
  bind::require(a.cols() == b.cols() && input >= 1 && input <= a.cols() && order >= 1 &&
                order <= 4);
  bind::Result out(a.rows(), b.rows());
  for (bind::Index j = 0; j < b.rows(); ++j) {
    for (bind::Index i = 0; i < a.rows(); ++i) {
      const auto gap = a.row(i) - b.row(j);
      out.values(i, j) = basisreg::kernel_slopes(static_cast<basisreg::Shape>(shape),
                                                 gap.squaredNorm(), gap[input - 1], 1)[order - 1];
    }
  }
  return out.object;
}
