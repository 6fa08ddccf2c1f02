// Conversions between R's objects and the core's types.
#ifndef BASISREG_BIND_H
#define BASISREG_BIND_H

#include <RcppEigen.h>

#include <cstring>

#include "linalg/cholesky.h"
#include "linalg/types.h"

namespace bind {

using basisreg::Index;
using basisreg::Indices;
using basisreg::Matrix;
using basisreg::Vector;

// A numeric vector counts as one column. Nothing is copied.
inline Eigen::Map<const Matrix> matrix(const Rcpp::NumericVector& x) {
  if (Rf_isMatrix(x) != 0) return {x.begin(), Rf_nrows(x), Rf_ncols(x)};
  return {x.begin(), x.size(), 1};
}

inline Eigen::Map<const Vector> vector(const Rcpp::NumericVector& x) {
  return {x.begin(), x.size()};
}

inline Eigen::Map<const Eigen::MatrixXi> integers(const Rcpp::IntegerMatrix& x) {
  return {x.begin(), x.nrow(), x.ncol()};
}

// An R matrix for the core to fill, which spares large results a copy.
struct Result {
  Result(Index rows, Index cols)
      : object(Rcpp::no_init(static_cast<int>(rows), static_cast<int>(cols))),
        values(object.begin(), rows, cols) {}
  Rcpp::NumericMatrix object;
  Eigen::Map<Matrix> values;
};

inline Rcpp::IntegerVector from_one(const Indices& indices) {
  return Rcpp::IntegerVector(indices.begin(), indices.end()) + 1;
}

inline Rcpp::List low_rank(const basisreg::LowRank& low) {
  return Rcpp::List::create(Rcpp::Named("factor") = low.factor,
                            Rcpp::Named("pivots") = from_one(low.pivots));
}

inline void require(bool condition) {
  if (!condition) Rcpp::stop("Internal error: the sizes of two arguments do not match.");
}

// The element of a list with this name, or NULL.
inline SEXP field(SEXP list, const char* name) {
  SEXP names = Rf_getAttrib(list, R_NamesSymbol);
  for (R_xlen_t i = 0; i < Rf_xlength(names); ++i) {
    if (std::strcmp(CHAR(STRING_ELT(names, i)), name) == 0) return VECTOR_ELT(list, i);
  }
  return R_NilValue;
}

// A number or a flag in a list; 0 if it is absent.
inline double number(SEXP list, const char* name) {
  SEXP value = field(list, name);
  return Rf_isNull(value) != 0 ? 0 : Rf_asReal(value);
}

inline Index count(SEXP list, const char* name) { return static_cast<Index>(number(list, name)); }

// The core keeps these pointers, so a converted copy would not do. NULL gives a null pointer.
inline const double* doubles(SEXP x, Index rows) {
  if (Rf_isNull(x) != 0) return nullptr;
  require(TYPEOF(x) == REALSXP && Rf_nrows(x) == rows);
  return REAL(x);
}

inline const int* labels(SEXP x, Index rows) {
  if (Rf_isNull(x) != 0) return nullptr;
  require(TYPEOF(x) == INTSXP && Rf_xlength(x) == rows);
  return INTEGER(x);
}

inline Eigen::Map<const Matrix> matrix(SEXP x) {
  if (Rf_isNull(x) != 0) return {nullptr, 0, 0};
  require(TYPEOF(x) == REALSXP);
  return {REAL(x), Rf_nrows(x), Rf_ncols(x)};
}

inline Eigen::Map<const Vector> vector(SEXP x) {
  if (Rf_isNull(x) != 0) return {nullptr, 0};
  require(TYPEOF(x) == REALSXP);
  return {REAL(x), Rf_xlength(x)};
}

}  // namespace bind

#endif
