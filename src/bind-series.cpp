// The evidence for serial noise.
#include "bind.h"
#include "engine/series.h"

using bind::field;
using Rcpp::Named;

// See series_table() on the R side.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_fit_series(const Rcpp::List& table, const Rcpp::NumericVector& knots,
                          double most_rho, double most_edf) {
  const auto y = bind::vector(field(table, "bent"));
  const auto x = bind::vector(field(table, "x"));
  bind::require(x.size() == y.size() && y.size() > 0 && knots.size() > 1);
  const int* level = bind::labels(field(table, "level"), y.size());
  const basisreg::Serial noise{bind::labels(field(table, "previous"), y.size()),
                               bind::doubles(field(table, "lag"), y.size()),
                               bind::doubles(field(table, "weights"), y.size())};
  const basisreg::SeriesRows series{x, y, level, *std::max_element(level, level + y.size()), noise};
  const auto fit = basisreg::fit_series(series, bind::vector(knots), most_rho, most_edf);
  return Rcpp::List::create(Named("score") = fit.score, Named("rho") = fit.rho,
                            Named("stiffness") = fit.stiffness, Named("residuals") = fit.residuals,
                            Named("whitened") = fit.whitened);
}
