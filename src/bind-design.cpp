// Designs: of rows under a likelihood, and of sums over cells.
#include "bind-design.h"

#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "bind-rows.h"
#include "design/normal.h"
#include "design/piecewise.h"
#include "likelihood/cox.h"
#include "likelihood/spread-columns.h"
#include "likelihood/squares.h"

using basisreg::Pass;
using basisreg::Rows;
using basisreg::Runs;
using bind::count;
using bind::field;
using bind::Index;
using bind::Matrix;
using bind::number;
using bind::Vector;
using Rcpp::List;
using Rcpp::Named;

namespace {

std::unique_ptr<basisreg::Prior> as_prior(SEXP block, const Runs& runs, Index nodes) {
  const std::string kind = CHAR(Rf_asChar(field(block, "kind")));
  const auto x = bind::matrix(field(block, "x"));
  bind::require(kind == "host" || x.rows() == nodes);
  if (kind == "columns") return basisreg::fixed_prior(runs, x);
  if (kind == "covariance") return basisreg::fixed_covariance(runs, x);
  if (kind == "lattice") {
    return basisreg::lattice_prior(runs, x, bind::vector(field(block, "span")),
                                   count(block, "most"));
  }
  if (kind == "process") {
    return basisreg::process_prior(runs, x, static_cast<basisreg::Shape>(count(block, "shape")),
                                   static_cast<basisreg::Form>(count(block, "form")));
  }
  const Rcpp::Function fun(field(block, "fun"));
  const auto columns = [fun, nodes](const basisreg::Request& request, Index j) {
    const Rcpp::NumericVector out = fun(request.settings, request.anchor, static_cast<int>(j + 1));
    bind::require(bind::matrix(out).rows() == nodes);
    return Matrix(bind::matrix(out));
  };
  return basisreg::host_prior(runs, columns, count(block, "most"));
}

// Adds the blocks of a carrier, each of whose levels has so many runs.
void add_blocks(SEXP blocks, Index runs, basisreg::Carrier& carrier) {
  Runs all{{}, {0}};
  for (Index run = 0; run < runs; ++run)
    all.starts.push_back(all.starts.back() + carrier.panels[run].size);
  all.order.resize(all.starts.back());
  std::iota(all.order.begin(), all.order.end(), 0);
  for (R_xlen_t b = 0; b < Rf_xlength(blocks); ++b) {
    SEXP block = VECTOR_ELT(blocks, b);
    carrier.blocks.push_back({as_prior(block, all, all.starts.back()), count(block, "term") - 1,
                              count(block, "first"), count(block, "settings"),
                              count(block, "copies"), number(block, "local") != 0});
  }
}

void add_mesh(SEXP mesh, basisreg::Cells& to) {
  const auto own = bind::matrix(field(mesh, "own"));
  // Distinct values make panels of a few neighbours, with their weights on the diagonal.
  constexpr Index kValues = 24;
  const bool valued = Rf_isNull(field(mesh, "values")) == 0;
  const Index panels = valued ? (own.size() + kValues - 1) / kValues : own.cols();
  const Index cells = valued ? panels : panels / count(mesh, "levels");
  basisreg::Carrier carrier;
  carrier.first = to.nodes();
  carrier.first_seen = to.carriers.back().first_seen + to.carriers.back().seen;
  carrier.local = number(mesh, "local") != 0;
  for (Index p = 0; p < panels; ++p) {
    const Index left = std::min(kValues, own.size() - carrier.nodes);
    Matrix gram = valued ? Matrix(own.row(0).segment(carrier.nodes, left).asDiagonal())
                         : basisreg::panel_gram(own.col(p), count(mesh, "inputs"));
    const Index size = gram.rows();
    carrier.panels.push_back({carrier.first + carrier.nodes, size, p % cells,
                              carrier.local ? p / cells : 0, p / cells, std::move(gram)});
    carrier.nodes += size;
  }
  carrier.seen = carrier.local ? cells * carrier.panels[0].size : carrier.nodes;
  add_blocks(field(mesh, "blocks"), cells, carrier);
  to.carriers.push_back(std::move(carrier));
}

// See cell_carriers() on the R side.
basisreg::Cells as_cells(SEXP from, double weight) {
  basisreg::Cells cells{{},
                        basisreg::view(bind::matrix(field(from, "cross"))),
                        bind::matrix(field(from, "y")),
                        std::max<Index>(count(from, "levels"), 1),
                        weight};
  basisreg::Carrier& first = cells.carriers.emplace_back();
  first.nodes = first.seen = cells.y.rows();
  first.panels.emplace_back().size = first.nodes;
  add_blocks(field(from, "blocks"), 1, first);
  SEXP meshes = field(from, "meshes");
  for (R_xlen_t m = 0; m < Rf_xlength(meshes); ++m) add_mesh(VECTOR_ELT(meshes, m), cells);
  bind::require(cells.cross.rows == cells.nodes() - cells.y.rows());
  return cells;
}

basisreg::Settable as_settable(SEXP from) {
  return {bind::vector(field(from, "held")), count(from, "first") - 1};
}

// See phi-markov.R and phi-sites.R.
basisreg::Markov as_markov(SEXP from) {
  if (Rf_isNull(field(from, "sites")) != 0) {
    return basisreg::series_prior(bind::vector(field(from, "lag")), number(from, "whole") != 0);
  }
  return basisreg::field_prior(bind::matrix(field(from, "sites")),
                               bind::integers(Rcpp::IntegerMatrix(field(from, "neighbours"))),
                               static_cast<basisreg::Shape>(count(from, "shape")),
                               number(from, "nugget"));
}

// Pairs, in the rows of a matrix that counts from `first`.
basisreg::Links as_links(SEXP from, int first) {
  const auto given = bind::matrix(from);
  basisreg::Links links;
  for (Index k = 0; k < given.rows(); ++k)
    links.emplace_back(static_cast<int>(given(k, 0)) - first,
                       static_cast<int>(given(k, 1)) - first);
  return links;
}

// See design-structure.R.
std::unique_ptr<basisreg::LevelStructure> as_structure(SEXP from) {
  if (Rf_isNull(from) != 0) return nullptr;
  return std::make_unique<basisreg::LevelStructure>(basisreg::LevelStructure{
      bind::vector(field(from, "diagonal")), as_links(field(from, "links"), 1),
      bind::vector(field(from, "entries")), number(from, "log_det")});
}

// See row_blocks() on the R side.
void add_row_block(SEXP from, Rows& rows) {
  basisreg::RowBlock& block = rows.blocks.emplace_back();
  SEXP axes = field(from, "axes");
  for (R_xlen_t j = 0; j < Rf_xlength(axes); ++j)
    block.splines.push_back(bind::spline(VECTOR_ELT(axes, j)));
  if (Rf_isNull(field(from, "kind")) == 0) {
    block.prior = as_prior(from, rows.runs, rows.n);
    block.first_setting = count(from, "first");
    block.settings = count(from, "settings");
    // Columns that are built already leave the sums of an earlier design in force.
    if (number(from, "settled") != 0) {
      block.request.resolution = 1;
      block.prior->build(block.request, block.basis);
    }
  } else {
    SEXP x = field(from, "x");
    block.x = bind::doubles(x, rows.n);
    block.inputs = block.x == nullptr ? 1 : Rf_ncols(x);
    block.cells = bind::equal_cells(field(from, "cells"));
    block.turn = bind::matrix(field(from, "turn"));
    block.map = bind::matrix(field(from, "map"));
  }
  block.multiplier = bind::doubles(field(from, "multiplier"), rows.n);
  block.group = count(from, "group") - 1;
  block.predictor = count(from, "predictor");
  block.penalty.term = count(from, "term") - 1;
  block.penalty.weights = bind::matrix(field(from, "penalty"));
  block.penalty.log_ratios = as_settable(field(from, "log_ratios"));
  block.penalty.loadings = as_settable(field(from, "loadings"));
  if (block.penalty.loadings.held.size() > 0) {
    if (block.map.size() == 0) block.map = Matrix::Identity(block.inputs, block.inputs);
    block.unmixed = block.map;
  }
  block.structure = as_structure(field(from, "structure"));
  block.penalty.structure = block.structure.get();
  block.penalty.structured = count(from, "structured");
  SEXP markov = field(from, "markov");
  if (Rf_isNull(markov) == 0) block.markov = std::make_unique<basisreg::Markov>(as_markov(markov));
  block.penalty.markov = block.markov.get();
  block.penalty.markov_settings = as_settable(field(from, "markov_settings"));
}

// See row_likelihood() on the R side.
void set_likelihood(SEXP from, Rows& rows) {
  if (Rf_isNull(field(from, "responses")) == 0) {
    const basisreg::Columns responses = bind::columns(field(from, "responses"));
    rows.likelihood = basisreg::sum_of_squares(responses, number(from, "whole") != 0);
    rows.responses = responses.count();
    rows.previous = responses.serial.previous;
    return;
  }
  rows.offset = bind::doubles(field(from, "offset"), rows.n);
  if (Rf_isNull(field(from, "level")) == 0) rows.level = number(from, "level");
  rows.spread_offset = bind::doubles(field(from, "spread_offset"), rows.n);
  rows.least_weight = number(from, "least_weight");
  if (Rf_isNull(field(from, "hosted")) == 0) {
    const Rcpp::Function fun(field(from, "hosted"));
    rows.likelihood = basisreg::hosted_likelihood(
        [fun](const basisreg::Batch& batch, bool expected, double* out) {
          const Rcpp::NumericVector found =
              fun(Rcpp::NumericVector(batch.eta, batch.eta + batch.rows),
                  bind::from_one({batch.row, batch.row + batch.rows}), expected);
          bind::require(found.size() == 4 * batch.rows);
          std::copy(found.begin(), found.end(), out);
        });
    return;
  }
  const basisreg::Response response{bind::doubles(field(from, "y"), rows.n),
                                    bind::doubles(field(from, "weights"), rows.n),
                                    static_cast<basisreg::Link>(count(from, "link")),
                                    number(from, "spread") != 0,
                                    number(from, "unit"),
                                    bind::doubles(field(from, "trials"), rows.n),
                                    count(from, "classes"),
                                    number(from, "prior")};
  const double* about = bind::doubles(field(from, "about"), rows.n);
  if (const int* last = bind::labels(field(from, "last"), rows.n)) {
    const int* first = bind::labels(field(from, "first"), rows.n);
    rows.likelihood = basisreg::cox_likelihood(response, rows.n, first, last, about);
    return;
  }
  const basisreg::FamilyMaker make = basisreg::family_maker(CHAR(Rf_asChar(field(from, "name"))));
  bind::require(make != nullptr);
  rows.likelihood = make(response);
  if (about != nullptr) {
    const double* shapes = bind::vector(field(from, "shapes")).data();
    rows.likelihood =
        basisreg::expanded_likelihood(std::move(rows.likelihood), shapes, about, rows.n);
  }
  const auto columns = bind::matrix(field(from, "spread_columns"));
  if (columns.size() == 0) return;
  bind::require(columns.rows() == rows.n && rows.likelihood->predictors() == 2);
  rows.likelihood = basisreg::with_spread_columns(std::move(rows.likelihood), columns);
}

// Rows that have a covariance matrix are not lagged, and leave `previous` to the dual solver.
Rows as_rows(SEXP from, const int** previous = nullptr) {
  Rows rows;
  rows.n = count(from, "n");
  rows.fold = bind::labels(field(from, "fold"), rows.n);
  set_likelihood(field(from, "likelihood"), rows);
  if (previous != nullptr && number(from, "dual") != 0)
    *previous = std::exchange(rows.previous, nullptr);
  SEXP blocks = field(from, "blocks");
  bool priors = false;
  for (R_xlen_t b = 0; b < Rf_xlength(blocks); ++b)
    priors = priors || Rf_isNull(field(VECTOR_ELT(blocks, b), "kind")) == 0;
  rows.sort(bind::matrix(field(from, "place")), priors);
  for (R_xlen_t b = 0; b < Rf_xlength(blocks); ++b) add_row_block(VECTOR_ELT(blocks, b), rows);
  SEXP groups = field(from, "groups");
  for (R_xlen_t g = 0; g < Rf_xlength(groups); ++g) {
    SEXP group = VECTOR_ELT(groups, g);
    rows.add_group(bind::labels(field(group, "level"), rows.n), count(group, "levels"));
  }
  for (const basisreg::RowBlock& block : rows.blocks) {
    bind::require(!block.structure || (block.group >= 0 && block.structure->diagonal.size() ==
                                                               rows.groups[block.group].levels));
  }
  return rows;
}

List from_pass(const Pass& pass) {
  return List::create(Named("kind") = static_cast<int>(pass.kind), Named("point") = pass.point,
                      Named("share") = pass.share, Named("settings") = pass.settings,
                      Named("expected") = pass.expected, Named("constant") = pass.constant,
                      Named("response") = static_cast<int>(pass.response),
                      Named("covariance") = pass.covariance,
                      Named("block") = static_cast<int>(pass.nodes.block),
                      Named("offsets") = pass.nodes.offsets, Named("chances") = pass.nodes.chances);
}

Pass as_pass(SEXP from) {
  return {static_cast<Pass::Kind>(count(from, "kind")),
          bind::matrix(field(from, "point")),
          number(from, "share"),
          bind::vector(field(from, "settings")),
          number(from, "expected") != 0,
          number(from, "constant") != 0,
          count(from, "response"),
          -1,
          bind::vector(field(from, "covariance")),
          {count(from, "block"), bind::matrix(field(from, "offsets")),
           bind::matrix(field(from, "chances"))}};
}

using SharedGraph = std::shared_ptr<const basisreg::Graph>;

// The graph of some rows' groups. Their `pattern`, if they have one, keeps it for the next call.
SharedGraph as_graph(SEXP from, const Rows& rows) {
  SharedGraph fresh;
  SEXP pattern = field(from, "pattern");
  SharedGraph& graph = Rf_isNull(pattern) != 0 ? fresh : *Rcpp::XPtr<SharedGraph>(pattern);
  if (graph) return graph;
  return graph = rows.link_nodes(as_links(field(from, "links"), 0));
}

std::unique_ptr<basisreg::RowDesign> as_row_design(SEXP from, double n, double weight,
                                                   const int** previous = nullptr) {
  basisreg::RowDesign::Fetch fetch;
  if (Rf_isNull(field(from, "fetch")) == 0) {
    fetch = [fun = Rcpp::Function(field(from, "fetch"))](const Pass& pass) {
      const Rcpp::NumericVector sums = fun(from_pass(pass));
      return Vector(bind::vector(sums));
    };
  }
  Rows rows = as_rows(from, previous);
  SharedGraph graph = as_graph(from, rows);
  auto design = std::make_unique<basisreg::RowDesign>(std::move(rows), std::move(graph), n, weight,
                                                      std::move(fetch));
  design->passes().start = bind::matrix(field(from, "start"));
  design->use_expected(number(from, "expected") != 0);
  SEXP last = field(from, "expansion");
  if (Rf_isNull(last) != 0) return design;
  basisreg::Expanded& now = design->expanded();
  now.pass = as_pass(field(last, "pass"));
  if (Rf_isNull(field(last, "loss")) != 0) design->start_at_point();
  now.sums = {{},
              bind::matrix(field(last, "score")),
              bind::vector(field(last, "loss")),
              number(last, "constant"),
              number(last, "weight"),
              number(last, "faint")};
  now.sums.gram.values = bind::vector(field(last, "gram"));
  now.edged = number(last, "edged") != 0;
  return design;
}

// The design of one chunk, which has no priors.
std::unique_ptr<basisreg::RowDesign> chunk_design(SEXP rows, const Pass& pass) {
  auto design = as_row_design(rows, 0, 0);
  design->build({pass.settings, {}}, {});
  return design;
}

}  // namespace

basisreg::Problem bind::problem(SEXP from, Index terms, Index settings) {
  basisreg::Problem out;
  out.terms = terms;
  out.settings = settings;
  out.n = number(from, "n");
  out.weight = number(from, "weight");
  out.rounding = vector(field(from, "rounding"));
  out.responses = out.rounding.size();
  SEXP ties = field(from, "ties");
  out.ties = {number(ties, "df"), vector(field(ties, "squares")), vector(field(ties, "toll"))};
  out.variance = number(from, "variance");
  out.tolerance = number(from, "tolerance");
  out.restricted = number(from, "unrestricted") == 0;
  SEXP rows = field(from, "rows");
  if (Rf_isNull(rows) != 0) {
    out.design = std::make_unique<basisreg::CellDesign>(as_cells(field(from, "cells"), out.weight));
    return out;
  }
  auto design = as_row_design(rows, out.n, out.weight, &out.previous);
  if (number(rows, "held") != 0) design->hold_expansion();
  out.rows = design.get();
  out.design = std::move(design);
  out.folds = count(rows, "folds");
  SEXP blocks = field(rows, "blocks");
  for (R_xlen_t b = 0; b < Rf_xlength(blocks); ++b)
    out.excluded.push_back(number(VECTOR_ELT(blocks, b), "excluded") != 0);
  if (Rf_isNull(field(rows, "aliased")) == 0) {
    const auto aliased = vector(field(rows, "aliased"));
    out.aliased.emplace(aliased.data(), aliased.data() + aliased.size());
  }
  return out;
}

Rcpp::List bind::memory(const basisreg::Problem& problem, basisreg::RowDesign* rows) {
  if (rows == nullptr || rows->expanded().sums.loss.size() == 0) return {};
  const basisreg::Expanded& now = rows->expanded();
  const List expansion =
      List::create(Named("pass") = from_pass(now.pass), Named("gram") = now.sums.gram.values,
                   Named("score") = now.sums.score, Named("loss") = now.sums.loss,
                   Named("constant") = now.sums.constant, Named("weight") = now.sums.weight,
                   Named("faint") = now.sums.faint, Named("edged") = now.edged);
  const Indices aliased = problem.aliased.value_or(Indices());
  return List::create(Named("expansion") = expansion,
                      Named("aliased") = std::vector<double>(aliased.begin(), aliased.end()));
}

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_besag_structure(int areas, const Rcpp::NumericMatrix& links, double lone_mean,
                               double several_means) {
  const basisreg::LevelStructure found =
      basisreg::besag_structure(areas, as_links(links, 1), lone_mean, several_means);
  return List::create(Named("diagonal") = found.diagonal, Named("links") = links,
                      Named("entries") = found.entries, Named("log_det") = found.log_det);
}

// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_structure_draws(const Rcpp::List& structure,
                                    const Rcpp::NumericVector& normal) {
  const auto levels = as_structure(structure);
  bind::require(bind::matrix(normal).rows() == levels->diagonal.size());
  return basisreg::structure_draws(*levels, bind::matrix(normal));
}

// An empty `pattern`.
// [[Rcpp::export(rng = false)]]
SEXP cpp_pattern() { return Rcpp::XPtr<SharedGraph>(new SharedGraph()); }

// [[Rcpp::export(rng = false)]]
Eigen::VectorXd cpp_pass(const Rcpp::List& rows, const Rcpp::List& request) {
  const Pass pass = as_pass(request);
  return chunk_design(rows, pass)->passes().sum(pass);
}

// Each row at a pass's point.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_row_values(const Rcpp::List& rows, const Rcpp::List& request) {
  const Pass pass = as_pass(request);
  return bind::row_values(chunk_design(rows, pass)->passes().values(pass));
}

// The loss of each row at some predictors, with its scores and its expected weights.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_expand(const Rcpp::List& likelihood, const Rcpp::NumericMatrix& eta,
                      const Rcpp::NumericVector& shapes) {
  Rows rows;
  rows.n = eta.nrow();
  set_likelihood(likelihood, rows);
  const Index size = rows.predictors();
  bind::require(eta.ncol() == size && shapes.size() == rows.likelihood->shapes());
  if (basisreg::Coupling* coupling = rows.likelihood->coupling())
    coupling->place(bind::vector(eta));
  bind::Indices all(rows.n);
  std::iota(all.begin(), all.end(), 0);
  Rcpp::NumericVector loss(rows.n);
  bind::Result score(rows.n, size);
  bind::Result weights(rows.n, size * size);
  rows.likelihood->expand({rows.n, all.data(), eta.begin(), shapes.begin(), 0, loss.begin()}, true,
                          score.values.data(), weights.values.data());
  return List::create(Named("loss") = loss, Named("scores") = score.object,
                      Named("weights") = weights.object);
}

// The distinct pairs of nodes that some rows link, with those that they were given.
// [[Rcpp::export(rng = false)]]
Eigen::MatrixXd cpp_links(const Rcpp::List& rows) {
  const auto design = chunk_design(rows, {});
  const basisreg::Graph& graph = *design->maps().layout()->graph;
  Matrix out(static_cast<Index>(graph.neighbours.size()), 2);
  for (Index node = 0; node < graph.nodes(); ++node) {
    for (Index k = graph.starts[node]; k < graph.starts[node + 1]; ++k) {
      out.row(k) << static_cast<double>(node), static_cast<double>(graph.neighbours[k]);
    }
  }
  return out;
}
