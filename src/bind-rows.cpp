// Passes over the rows of the data, and the functions on cells that their sums serve.
#include <algorithm>
#include <utility>
#include <vector>

#include "bind-rows.h"
#include "design/cells.h"
#include "design/columns.h"
#include "design/piecewise.h"
#include "design/ties.h"
#include "engine/scan.h"
#include "linalg/product.h"
#include "linalg/runtime.h"
#include "linalg/simd.h"

using bind::Index;
using Rcpp::List;
using Rcpp::Named;

using bind::doubles;
using bind::field;
using bind::number;

namespace {

// See make_mesh() and place_rows() on the R side.
basisreg::Mesh as_mesh(SEXP mesh, Index rows) {
  basisreg::Mesh out;
  SEXP axes = field(mesh, "axes");
  const double* x = doubles(field(mesh, "x"), rows);
  for (R_xlen_t j = 0; j < Rf_xlength(axes); ++j) {
    SEXP axis = VECTOR_ELT(axes, j);
    out.axes.push_back({x == nullptr ? x : x + j * rows, number(axis, "origin"),
                        number(axis, "scale"), bind::vector(field(axis, "cells"))});
  }
  const auto columns = static_cast<Index>(number(mesh, "columns"));
  for (Index j = 0; j < columns; ++j) {
    out.columns.columns.push_back({x == nullptr ? x : x + j * rows, 0, 1});
  }
  out.level = bind::labels(field(mesh, "level"), rows);
  out.levels = static_cast<Index>(number(mesh, "levels"));
  out.local = number(mesh, "local") != 0;
  return out;
}

std::vector<basisreg::Mesh> as_meshes(const List& meshes, Index rows) {
  std::vector<basisreg::Mesh> out;
  for (R_xlen_t j = 0; j < meshes.size(); ++j) out.push_back(as_mesh(meshes[j], rows));
  return out;
}

basisreg::Keys as_keys(const List& keys, Index rows) {
  basisreg::Keys out;
  for (R_xlen_t k = 0; k < keys.size(); ++k) {
    SEXP key = keys[k];
    if (TYPEOF(key) == INTSXP) out.labels.push_back(bind::labels(key, rows));
    // Of a very wide matrix, this many columns spread across it tell the rows apart.
    constexpr Index kMostColumns = 256;
    const Index step =
        TYPEOF(key) == REALSXP ? basisreg::count_blocks(Rf_ncols(key), kMostColumns) : 0;
    for (Index j = 0; step > 0 && j < Rf_ncols(key); j += step) {
      out.numbers.push_back(doubles(key, rows) + j * rows);
    }
  }
  return out;
}

List from_ties(const basisreg::TieTable& table) {
  return List::create(Named("share") = table.share, Named("entries") = table.entries);
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_triangle(const Rcpp::List& columns) {
  return basisreg::triangle(bind::columns(columns));
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_cell_sums(const Rcpp::List& meshes, const Rcpp::List& columns) {
  const basisreg::Columns data = bind::columns(columns);
  const std::vector<basisreg::Mesh> placed = as_meshes(meshes, data.rows);
  const auto [rows, width] = basisreg::cross_size(placed, data.count());
  bind::Result cross(rows, width);
  const std::vector<bind::Matrix> own = basisreg::cell_sums(placed, data, cross.values);
  return List::create(Named("own") = own, Named("cross") = cross.object);
}

// With `turn`, the sums against the data's columns are multiplied by that matrix.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_at_nodes(const Rcpp::List& sums, const Rcpp::List& meshes, const Rcpp::List& factors,
                        SEXP turn = R_NilValue) {
  std::vector<basisreg::Joining> joinings;
  std::vector<basisreg::Mesh> fine;
  std::vector<basisreg::Mesh> joined;
  List own(meshes.size());
  for (R_xlen_t s = 0; s < meshes.size(); ++s) {
    const Rcpp::NumericVector counts = factors[s];
    fine.push_back(as_mesh(meshes[s], 0));
    joinings.push_back({fine.back(), bind::Indices(counts.begin(), counts.end())});
    joined.push_back(basisreg::joined_mesh(joinings.back()));
    own[s] =
        basisreg::own_at_nodes(bind::matrix(VECTOR_ELT(field(sums, "own"), s)), joinings.back());
  }
  const auto cross = bind::matrix(field(sums, "cross"));
  const Index data = cross.cols() - basisreg::cross_size(fine, 0).second;
  const auto [rows, width] = basisreg::cross_size(joined, data);
  bind::Result out(rows, width);
  basisreg::cross_at_nodes(cross, joinings, out.values);
  if (Rf_isNull(turn) == 0) {
    bind::require(bind::matrix(turn).rows() == data && bind::matrix(turn).cols() == data);
    const bind::Matrix raw = out.values.leftCols(data);
    out.values.leftCols(data) =
        basisreg::product(basisreg::view(raw), basisreg::view(bind::matrix(turn)));
  }
  return List::create(Named("own") = own, Named("cross") = out.object);
}

// The values of a function at some rows, from those at the nodes of a mesh.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector cpp_piecewise(const Rcpp::List& mesh, const Rcpp::NumericVector& values) {
  const Index rows = Rf_nrows(field(mesh, "x"));
  const basisreg::Mesh placed = as_mesh(mesh, rows);
  bind::require(values.size() == placed.order() * placed.panels());
  Rcpp::NumericVector out(Rcpp::no_init(rows));
  Eigen::Map<bind::Matrix> result(out.begin(), rows, 1);
  const auto inputs = static_cast<Index>(placed.axes.size());
  basisreg::evaluate_piecewise(
      placed, basisreg::chebyshev_coefficients(bind::vector(values), inputs), result);
  return out;
}

// `values` holds a multiple of each column, and then values at the nodes of each mesh.
// [[Rcpp::export(rng = false)]]
Eigen::VectorXd cpp_bin_residuals(const Rcpp::List& meshes, const Rcpp::List& columns,
                                  const Rcpp::NumericVector& values, const Rcpp::List& probes) {
  const basisreg::Columns data = bind::columns(columns);
  const std::vector<basisreg::Mesh> placed = as_meshes(meshes, data.rows);
  bind::Vector coefficients = bind::vector(values);
  Index first = data.count();
  for (const basisreg::Mesh& mesh : placed) {
    const Index size = mesh.order() * mesh.panels();
    bind::require(first + size <= values.size());
    coefficients.segment(first, size) = basisreg::chebyshev_coefficients(
        coefficients.segment(first, size), static_cast<Index>(mesh.axes.size()));
    first += size;
  }
  return basisreg::bin_residuals(placed, data, coefficients, bind::probes(probes, data.rows));
}

// A column for each probe: the fields of Proposal. `fitted` has one too: those of Fitted.
// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_propose_widths(const Rcpp::List& probes, const Rcpp::NumericVector& sums,
                                   const Rcpp::NumericVector& fitted) {
  bind::require(fitted.size() == 5 * probes.size());
  std::vector<basisreg::Probe> bins;
  bind::Indices starts{1};
  bind::Vector most(probes.size());
  for (R_xlen_t j = 0; j < probes.size(); ++j) {
    bins.push_back(bind::probe(probes[j], 0));
    starts.push_back(starts.back() + bins.back().size());
    most[j] = number(probes[j], "most");
  }
  bind::require(starts.back() == sums.size());
  const auto all = bind::vector(sums);
  const auto terms = bind::matrix(fitted);
  bind::Matrix out(6, probes.size());
  basisreg::parallel_for(
      probes.size(), 1e5 + 500.0 * static_cast<double>(bins.at(0).size()), [&](Index j) {
        const basisreg::Probe& probe = bins[j];
        const basisreg::Fitted term{terms(0, j), terms(1, j), terms(2, j), terms(3, j),
                                    terms(4, j)};
        const auto own = all.segment(starts[j], probe.size());
        const bool scanned = probe.curve >= 0;
        basisreg::Proposal best =
            basisreg::propose_width(probe, own.head(probe.fine_size()), all[0], term,
                                    scanned ? basisreg::kMostScannedCover : 0, most[j]);
        const basisreg::Proposal coarse =
            scanned
                ? basisreg::scan_widths(probe, own.tail(3 * basisreg::kCoarseBins), term, most[j])
                : best;
        if (coarse.gain > best.gain)
          best = {coarse.gain,    coarse.cover,   coarse.spread,
                  best.strongest, best.frequency, best.explained};
        out.col(j) << best.gain, best.cover, best.spread, best.strongest, best.frequency,
            best.explained;
      });
  return out;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector cpp_hash_rows(const Rcpp::List& keys, int rows) {
  Rcpp::NumericVector out(rows);
  basisreg::hash_rows(as_keys(keys, rows), 0, rows, out.begin());
  return out;
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_tabulate_ties(const Rcpp::List& keys, const Rcpp::List& responses) {
  const basisreg::Columns y = bind::columns(responses);
  return from_ties(basisreg::tabulate_ties(as_keys(keys, y.rows), y));
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_merge_ties(const Rcpp::List& a, const Rcpp::List& b) {
  const auto table = [](SEXP x) {
    return basisreg::TieTable{number(x, "share"), bind::matrix(field(x, "entries"))};
  };
  return from_ties(basisreg::merge_ties(table(a), table(b)));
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
                              const Rcpp::NumericVector& mass) {
  const Index rows = bind::matrix(first).rows();
  bind::require(rows % mass.size() == 0 && bind::matrix(second).rows() == rows);
  bind::Matrix values(rows, bind::matrix(first).cols() + bind::matrix(second).cols());
  values << bind::matrix(first), bind::matrix(second);
  bind::Result out(rows, std::min(rows, values.cols()));
  const bind::Matrix r =
      basisreg::orthonormal_functions(std::move(values), bind::vector(mass), out.values);
  return List::create(Named("functions") = out.object,
                      Named("r") = bind::Matrix(r.rightCols(bind::matrix(second).cols())));
}
