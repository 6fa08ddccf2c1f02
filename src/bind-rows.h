// Conversions of the rows of the data, for the passes over them.
#ifndef BASISREG_BIND_ROWS_H
#define BASISREG_BIND_ROWS_H

#include <utility>
#include <vector>

#include "bind.h"
#include "design/columns.h"
#include "design/spline.h"
#include "engine/spectrum.h"

namespace bind {

// See column_set() on the R side.
inline basisreg::Columns columns(const Rcpp::List& set) {
  const auto rows = static_cast<Index>(Rcpp::as<double>(set["n"]));
  basisreg::Columns out{{}, doubles(set["weights"], rows), rows, {}};
  SEXP serial = field(set, "serial");
  if (Rf_isNull(serial) == 0) {
    out.serial = {labels(field(serial, "previous"), rows), doubles(field(serial, "lag"), rows),
                  std::exchange(out.weights, nullptr), number(serial, "rho")};
  }
  const Rcpp::List blocks = set["blocks"];
  for (R_xlen_t b = 0; b < blocks.size(); ++b) {
    const double* data = doubles(blocks[b], rows);
    const Index count = data == nullptr ? 1 : Rf_ncols(blocks[b]);
    for (Index j = 0; j < count; ++j)
      out.columns.push_back({data == nullptr ? data : data + j * rows, 0, 1});
  }
  const Rcpp::NumericVector shift = set["shift"];
  const Rcpp::NumericVector scale = set["scale"];
  require(shift.size() <= out.count());
  for (Index j = 0; j < shift.size(); ++j) {
    basisreg::Column& column = out.columns[out.count() - shift.size() + j];
    column.shift = shift[j];
    column.factor = 1 / scale[j];
  }
  return out;
}

// See spline_axis() on the R side.
inline basisreg::Spline spline(SEXP axis) {
  const auto knots = vector(field(axis, "knots"));
  require(knots.size() > 1);
  return {knots, number(axis, "origin"), number(axis, "span"), number(axis, "periodic") != 0};
}

// See make_probes() on the R side.
inline basisreg::Probe probe(SEXP from, Index rows) {
  basisreg::Probe out;
  const Rcpp::NumericVector inputs = field(from, "inputs");
  const double* x = doubles(field(from, "x"), rows);
  for (Index j = 0; j < inputs.size(); ++j) {
    const auto at = [&](const char* name) { return REAL(field(from, name))[j]; };
    out.rulers.push_back({x == nullptr ? x : x + (static_cast<Index>(inputs[j]) - 1) * rows,
                          at("origin"), at("extent"), at("period"),
                          static_cast<Index>(at("bins"))});
  }
  out.level = labels(field(from, "level"), rows);
  out.multiplier = doubles(field(from, "multiplier"), rows);
  out.levels = static_cast<Index>(number(from, "levels"));
  out.curve = static_cast<Index>(number(from, "curve")) - 1;
  return out;
}

inline std::vector<basisreg::Probe> probes(const Rcpp::List& from, Index rows) {
  std::vector<basisreg::Probe> out;
  for (R_xlen_t j = 0; j < from.size(); ++j) out.push_back(probe(from[j], rows));
  return out;
}

}  // namespace bind

#endif
