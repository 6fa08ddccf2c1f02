// The splines along one input: their knots, and the eigenfunctions of their penalty, which are the
// basis of Demmler and Reinsch. See phi-spline.R.
#include <R_ext/RS.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "bind.h"
#include "design/spline.h"
#include "design/survey.h"
#include "linalg/band.h"

using basisreg::kBand;
using basisreg::MatrixIn;
using basisreg::VectorIn;
using basisreg::view;
using bind::Index;
using bind::Matrix;
using bind::Vector;
using Rcpp::Named;

// R's own header for LAPACK declares routines that some versions of Eigen declare differently.
extern "C" {
void F77_NAME(dsbgv)(const char* job, const char* side, const int* n, const int* ka, const int* kb,
                     double* a, const int* lda, double* b, const int* ldb, double* values,
                     double* vectors, const int* ldz, double* work, int* info,
                     std::size_t job_length, std::size_t side_length);
void F77_NAME(dsyevd)(const char* job, const char* side, const int* n, double* a, const int* lda,
                      double* values, double* work, const int* lwork, int* iwork, const int* liwork,
                      int* info, std::size_t job_length, std::size_t side_length);
}

namespace {

// Beside a gap or a tail the spacing of the knots grows geometrically, at this rate, so that the
// curve can turn there.
constexpr double kKnotGrade = 8;

// A curve that bends one way throughout pays this share of the penalty on its mean curvature.
constexpr double kParabolaShare = 0.02;

// The rising `roughness` of the eigenfunctions, and the `map` to them from the B-splines.
struct Modes {
  Vector roughness;
  Matrix map;
};

// LAPACK gives only the values, since it would make the vectors at the cost of dense matrices.
Modes banded_modes(const MatrixIn& mass, const MatrixIn& bending) {
  const int n = static_cast<int>(mass.rows());
  const auto bands = [n](const MatrixIn& x) {
    Matrix out = Matrix::Zero(kBand + 1, n);
    for (Index k = 0; k <= kBand; ++k) out.row(k).head(n - k) = x.diagonal(-k);
    return out;
  };
  Matrix first = bands(bending);
  Matrix second = bands(mass);
  Vector values(n);
  Vector work(3 * n);
  const int band = kBand;
  const int height = kBand + 1;
  int info = 0;
  F77_CALL(dsbgv)
  ("N", "L", &n, &band, &band, first.data(), &height, second.data(), &height, values.data(),
   work.data(), &n, work.data(), &info, 1, 1);
  bind::require(info == 0);
  return {values, basisreg::band_vectors(bending, mass, values)};
}

// Overwrites a symmetric matrix with its eigenvectors, and gives the rising values.
Vector divide_and_conquer(Matrix& vectors) {
  const int n = static_cast<int>(vectors.rows());
  // The room that LAPACK asks for.
  const int reals = 1 + 6 * n + 2 * n * n;
  const int integers = 3 + 5 * n;
  Vector values(n);
  Vector work(reals);
  std::vector<int> places(integers);
  int info = 0;
  F77_CALL(dsyevd)
  ("V", "L", &n, vectors.data(), &n, values.data(), work.data(), &reals, places.data(), &integers,
   &info, 1, 1);
  bind::require(info == 0);
  return values;
}

Modes dense_modes(Matrix mass, const MatrixIn& bending) {
  bind::require(basisreg::cholesky(mass));
  const Matrix root = basisreg::invert_upper(view(mass).t());
  const Matrix half = basisreg::product(view(bending), view(root));
  Matrix vectors = basisreg::product(view(root).t(), view(half));
  const Vector values = divide_and_conquer(vectors);
  return {values, basisreg::product(view(root), view(vectors))};
}

// Each has a mean square of 1.
Modes find_modes(const MatrixIn& mass, const MatrixIn& bending, bool banded) {
  const Index n = mass.rows();
  Modes out = banded && n > kBand ? banded_modes(mass, bending) : dense_modes(mass, bending);
  // The sign of an eigenvector is the library's choice, so one is fixed here.
  const Vector falling = Vector::LinSpaced(n, 1, static_cast<double>(n)).cwiseInverse();
  for (Index j = 0; j < n; ++j) {
    if (out.map.col(j).dot(falling) < 0) out.map.col(j) *= -1;
  }
  return out;
}

// The last three B-splines of a cycle are the first three again.
Modes periodic_modes(const MatrixIn& mass, const MatrixIn& bending) {
  const Index n = mass.rows() - kBand;
  basisreg::Indices same(mass.rows());
  for (Index i = 0; i < mass.rows(); ++i) same[i] = i % n;
  const auto fold = [&](const MatrixIn& products) {
    Matrix out = Matrix::Zero(n, n);
    for (Index j = 0; j < products.cols(); ++j) {
      for (Index i = 0; i < products.rows(); ++i) out(same[i], same[j]) += products(i, j);
    }
    return out;
  };
  const Modes modes = find_modes(fold(mass), fold(bending), false);
  return {modes.roughness, basisreg::select_rows(modes.map, same)};
}

// The distinct quantiles, as shares of their range. The ends stay, whatever is within rounding.
Vector knot_places(const VectorIn& quantiles) {
  Vector places = basisreg::find_rounding(quantiles).values;
  places.conservativeResize(std::max<Index>(places.size(), 2));
  places[places.size() - 1] = quantiles[quantiles.size() - 1];
  return (places.array() - places[0]) / (places[places.size() - 1] - places[0]);
}

// For each B-spline, the three knots inside its support.
Eigen::ArrayXXd inner_knots(const VectorIn& knots) {
  Eigen::ArrayXXd out(knots.size() + 2, 3);
  for (Index j = 0; j < 3; ++j) {
    for (Index i = 0; i < out.rows(); ++i) {
      out(i, j) = knots[std::clamp<Index>(i + j - 2, 0, knots.size() - 1)];
    }
  }
  return out;
}

// The multiples of the B-splines that make a term's line. Its scale must not depend on the knots,
// or scores would.
Vector scaled_line(const VectorIn& knots, const MatrixIn& mass, const VectorIn& quantiles) {
  const Vector places = knot_places(quantiles);
  const Vector line = inner_knots(knots).rowwise().mean();
  const double spread = std::sqrt((places.array() - places.mean()).square().mean());
  return (line.array() - mass.colwise().sum().dot(line)) / spread;
}

void spare_parabola(const VectorIn& knots, Matrix& bending) {
  const Eigen::ArrayXXd t = inner_knots(knots);
  const Vector square = (t.col(0) * t.col(1) + (t.col(0) + t.col(1)) * t.col(2)) / 3;
  const Vector image = bending * square;
  bending -= (1 - kParabolaShare) / image.dot(square) * image * image.transpose();
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_spline_knots(const Rcpp::NumericVector& quantiles, int intervals, double period,
                            double rank_share) {
  const auto values = bind::vector(quantiles);
  bind::require(values.size() > 1 && intervals > 0);
  const bool periodic = !std::isnan(period);
  const Vector knots =
      periodic ? Vector(Vector::LinSpaced(intervals + 1, 0, intervals) / intervals)
               : basisreg::place_knots(knot_places(values), intervals, rank_share, kKnotGrade);
  return Rcpp::List::create(
      Named("origin") = values[0],
      Named("span") = periodic ? period : values[values.size() - 1] - values[0],
      Named("knots") = knots, Named("periodic") = periodic);
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_spline_map(SEXP axis, const Rcpp::NumericVector& quantiles, bool curved) {
  const auto knots = bind::vector(bind::field(axis, "knots"));
  const bool periodic = bind::number(axis, "periodic") != 0;
  const basisreg::Spline spline(knots, 0, 1, periodic);
  const Matrix mass = spline.inner_products(false);
  Matrix bending = spline.inner_products(true);
  if (curved) spare_parabola(knots, bending);
  Modes modes = periodic ? periodic_modes(mass, bending) : find_modes(mass, bending, !curved);
  modes.map.col(0).setOnes();
  if (!periodic) modes.map.col(1) = scaled_line(knots, mass, bind::vector(quantiles));
  modes.roughness.head(periodic ? 1 : 2).setZero();
  return Rcpp::List::create(Named("map") = modes.map, Named("roughness") = modes.roughness);
}

// [[Rcpp::export(rng = false)]]
Eigen::VectorXd cpp_spline_line(const Rcpp::NumericVector& knots, const Rcpp::NumericVector& mass,
                                const Rcpp::NumericVector& quantiles) {
  bind::require(bind::matrix(mass).cols() == knots.size() + 2 && quantiles.size() > 1);
  return scaled_line(bind::vector(knots), bind::matrix(mass), bind::vector(quantiles));
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_spline_modes(const Rcpp::NumericVector& mass, const Rcpp::NumericVector& bending,
                            int free, bool banded) {
  const Index kept = bind::matrix(mass).cols() - free;
  bind::require(kept > 0 && bending.size() == mass.size());
  const Modes modes = find_modes(bind::matrix(mass), bind::matrix(bending), banded);
  return Rcpp::List::create(Named("map") = Matrix(modes.map.rightCols(kept)),
                            Named("roughness") = Vector(modes.roughness.tail(kept)));
}

// The columns of a signal's surface. For each row of `places`, the sums over the columns of `x` of
// a function of the reading, from the `map`, times one of its position, from the `weights`.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_surface_sums(SEXP axis, const Rcpp::NumericVector& x,
                                     const Rcpp::NumericVector& map,
                                     const Rcpp::NumericVector& weights,
                                     const Rcpp::IntegerMatrix& places) {
  const basisreg::Spline spline(bind::vector(bind::field(axis, "knots")),
                                bind::number(axis, "origin"), bind::number(axis, "span"), false);
  const auto readings = bind::matrix(x);
  const auto across = bind::matrix(map);
  const auto along = bind::matrix(weights);
  bind::require(across.rows() == spline.size() && along.rows() == readings.cols() &&
                places.ncol() == 2);
  for (int c = 0; c < places.nrow(); ++c) {
    bind::require(places(c, 0) > 0 && places(c, 0) <= across.cols() && places(c, 1) > 0 &&
                  places(c, 1) <= along.cols());
  }
  constexpr Index kRowsPerCheck = 1024;
  bind::Result out(readings.rows(), places.nrow());
  Matrix totals(spline.size(), along.cols());
  for (Index i = 0; i < readings.rows(); ++i) {
    if ((i + 1) % kRowsPerCheck == 0) Rcpp::checkUserInterrupt();
    totals.setZero();
    for (Index j = 0; j < readings.cols(); ++j) {
      double position = 0;
      const Index k = spline.locate(readings(i, j), position);
      const basisreg::Four values = spline.values(k, position);
      for (Index m = 0; m < along.cols(); ++m) totals.col(m).segment<4>(k) += along(j, m) * values;
    }
    for (int c = 0; c < places.nrow(); ++c) {
      out.values(i, c) = across.col(places(c, 0) - 1).dot(totals.col(places(c, 1) - 1));
    }
  }
  return out.object;
}

// As eigen() of a symmetric matrix, whose method takes twice as long on clustered values.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_eigen(const Rcpp::NumericVector& x) {
  Matrix vectors = bind::matrix(x);
  bind::require(vectors.size() > 0 && vectors.rows() == vectors.cols() && vectors.allFinite());
  const Vector values = divide_and_conquer(vectors);
  return Rcpp::List::create(Named("values") = Vector(values.reverse()),
                            Named("vectors") = Matrix(vectors.rowwise().reverse()));
}
