// The eigenproblem of a spline's penalty. LAPACK gives its values, whose vectors it would make
// dense.
#include <R_ext/RS.h>

#include "bind.h"
#include "linalg/band.h"

using basisreg::kBand;
using bind::Index;
using bind::Matrix;
using bind::Vector;

// R's own header for LAPACK declares routines that some versions of Eigen declare differently.
extern "C" void F77_NAME(dsbgv)(const char* job, const char* side, const int* n, const int* ka,
                                const int* kb, double* a, const int* lda, double* b, const int* ldb,
                                double* values, double* vectors, const int* ldz, double* work,
                                int* info, std::size_t job_length, std::size_t side_length);

// The rising `values` and their `vectors`, but for the first `skipped`.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_band_modes(const Rcpp::NumericVector& a, const Rcpp::NumericVector& b, int skipped) {
  const auto left = bind::matrix(a);
  const auto right = bind::matrix(b);
  const int n = static_cast<int>(left.rows());
  bind::require(n > kBand && n > skipped && left.cols() == n && b.size() == a.size());
  const auto bands = [n](const basisreg::MatrixIn& x) {
    Matrix out = Matrix::Zero(kBand + 1, n);
    for (Index k = 0; k <= kBand; ++k) out.row(k).head(n - k) = x.diagonal(-k);
    return out;
  };
  Matrix first = bands(left);
  Matrix second = bands(right);
  Vector values(n);
  Vector work(3 * n);
  const int band = kBand;
  const int height = kBand + 1;
  int info = 0;
  F77_CALL(dsbgv)
  ("N", "L", &n, &band, &band, first.data(), &height, second.data(), &height, values.data(),
   work.data(), &n, work.data(), &info, 1, 1);
  bind::require(info == 0);
  const Matrix vectors = basisreg::band_vectors(left, right, values);
  return Rcpp::List::create(Rcpp::Named("values") = Vector(values.tail(n - skipped)),
                            Rcpp::Named("vectors") = Matrix(vectors.rightCols(n - skipped)));
}
