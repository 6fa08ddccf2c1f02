// The conversion of a problem, as search_problem() and row_problem() on the R side make it.
#ifndef BASISREG_BIND_DESIGN_H
#define BASISREG_BIND_DESIGN_H

#include "bind.h"
#include "engine/posterior.h"

namespace bind {

basisreg::Problem problem(SEXP from, Index terms, Index settings);

inline basisreg::EqualCells equal_cells(SEXP from) {
  return {number(from, "origin"), number(from, "scale"), count(from, "count")};
}

// What a later call on the same rows can start from. See remember() on the R side.
Rcpp::List memory(const basisreg::Problem& problem, basisreg::RowDesign* rows);

// Under a family, the rows' values at the last expansion, with their expected information.
inline basisreg::RowValues expanded_values(basisreg::RowDesign& rows) {
  basisreg::Pass pass = rows.expanded().pass;
  pass.expected = true;
  return rows.passes().values(pass);
}

// See fit-uncertainty.R.
inline Rcpp::List curvature(const basisreg::Curvature& found, basisreg::RowDesign* rows) {
  const bool shifted = found.shifts.size() > 0;
  return Rcpp::List::create(
      Rcpp::Named("hessian") = found.hessian, Rcpp::Named("scales") = found.scales,
      Rcpp::Named("shifts") =
          shifted ? basisreg::posterior_coefficients(*rows, found.shifts) : Matrix());
}

inline Rcpp::List row_values(const basisreg::RowValues& at) {
  return Rcpp::List::create(Rcpp::Named("eta") = at.eta, Rcpp::Named("score") = at.score,
                            Rcpp::Named("weight") = at.weight);
}

}  // namespace bind

#endif
