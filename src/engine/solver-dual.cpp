// The dual form: V = W^-1 + sum_t K_t / lambda_t over the rows, with the unpenalised columns
// projected out of its inverse. The likelihood is expanded by a design whose coefficients are the
// predictors.
#include <cmath>
#include <utility>

#include "engine/solver.h"
#include "linalg/cholesky.h"
#include "linalg/product.h"
#include "linalg/qr.h"
#include "linalg/simd.h"

namespace basisreg {
namespace {

// Rows with one coefficient each, in the order of the runs of a problem's. They take its
// likelihood, and `places` gets each row's place from 1.
Rows predictor_rows(const Problem& problem, std::vector<int>& places) {
  Rows& from = problem.rows->rows();
  places.resize(from.n);
  for (Index k = 0; k < from.n; ++k) places[from.runs.order[k]] = static_cast<int>(k) + 1;
  Rows rows;
  rows.n = from.n;
  rows.previous = problem.previous;
  rows.groups = {{places.data(), from.n}};
  rows.likelihood = std::move(from.likelihood);
  rows.responses = from.responses;
  rows.offset = from.offset;
  rows.least_weight = from.least_weight;
  rows.sort(Matrix(), false);
  rows.blocks.emplace_back().inputs = 1;
  rows.blocks[0].group = 0;
  return rows;
}

class Dual final : public Solver {
 public:
  explicit Dual(Problem& problem)
      : problem_(problem),
        rows_(problem.rows->rows()),
        design_(predictor_rows(problem, places_), {}, problem.n, problem.weight, nullptr),
        held_(rows_.blocks.size()) {
    design_.passes().start = problem.rows->passes().start;
    design_.use_expected(problem.rows->uses_expected());
  }

  Prepared prepare(const Shapes& shapes, const Vector& least) override {
    for (std::size_t b = 0; b < held_.size(); ++b) {
      RowBlock& block = rows_.blocks[b];
      Held& held = held_[b];
      const Index term = block.penalty.term;
      const bool given = block.prior && block.prior->has_covariance();
      if (held.current && block.settings == 0) continue;
      // A covariance matrix drops nothing, so it serves every lambda.
      const double resolution = given || term < 0 ? 1 : least[term] / problem_.weight;
      const bool renewed =
          renew_request(shapes, block.first_setting, block.settings, resolution, block.request);
      if (!renewed && held.current) continue;
      if (given) {
        block.prior->covariance(block.request, held.covariance);
        multiply(block, held.covariance);
        keep_levels_apart(block, held.covariance);
      } else {
        const Built built =
            block.prior ? block.prior->build(block.request, block.basis) : Built::kDone;
        held.current = built == Built::kDone;
        if (!held.current) return {built, term};
        held.columns = whole_columns(block, nullptr);
      }
      held.current = true;
    }
    design_.prepare(shapes, least);
    dispersion_slopes_.setZero(problem_.settings);
    dispersion_ = std::exp(design_.log_dispersion(dispersion_slopes_));
    if (totals_.size() == 0) find_plain();
    return {};
  }

  Vector sizes() const override {
    const Vector weights = dispersion_ * design_.gram().diagonal().cwiseAbs();
    return by_term([&](const Held& held) {
      return weights.dot(held.covariance.size() > 0 ? Vector(held.covariance.diagonal())
                                                    : Vector(held.columns.rowwise().squaredNorm()));
    });
  }

  Vector counts() const override {
    return by_term([](const Held& held) {
      return held.covariance.size() > 0 ? kInfinity : static_cast<double>(held.columns.cols());
    });
  }

  double total(Index response) const override { return totals_[response]; }
  RowDesign* rows() override { return &design_; }

  bool solve(const Vector& given, Index response, Wanted wanted, Solution& out) override {
    const Vector lambda = given / dispersion_;
    const bool quadratic = design_.rows().likelihood->is_quadratic();
    Vector a;
    Vector fitted;
    do {
      if (!factor(lambda, out)) return false;
      const Vector y = noise_times(design_.right(response));
      Matrix turned = product(view(root_).t(), view(y));
      add_product(-1, view(basis_), view(product(view(basis_).t(), view(turned))), turned);
      a = product(view(root_), view(turned));
      const Vector residual = noise_times(a);
      fitted = y - residual;
      out.rss = quadratic ? residual.dot(a) : design_.loss(fitted, response);
      out.minimum = quadratic ? turned.squaredNorm() : out.rss + fitted.dot(a);
    } while (!quadratic && fitted.allFinite() &&
             design_.renew(fitted, response) != Renewal::kNothing);

    Matrix& q = square_;
    if (wanted.folds || wanted.slopes || wanted.fitted || problem_.previous != nullptr) {
      outer_gram(view(root_), q, kUpperLeft);
      add_product(-1, view(removed_), view(removed_).t(), q);
    }
    const Arrow inverse = posterior(q, out);
    if (wanted.leave_one_out) {
      out.held_out =
          leave_one_out(design_.values(fitted, response, &inverse), judged_, quadratic, out.rss);
    }
    if (wanted.folds)
      out.held_out =
          leave_folds_out(q, a) + (quadratic ? 0 : out.rss - a.dot(Vector(noise_times(a))));
    if (wanted.slopes || wanted.fitted) {
      const Matrix directions = find_directions(lambda, q, a, wanted.setting_slopes, out);
      find_slopes(directions, q, a,
                  design_.slopes(inverse, fitted, response, wanted.setting_slopes), out);
      if (wanted.fitted) describe(directions, fitted, response, out.fitted);
    }
    out.log_det += design_.log_det(fitted);
    return true;
  }

 private:
  struct Held {
    Matrix columns;     // With a copy for each level of `by`.
    Matrix covariance;  // For a block that has no columns.
    bool current = false;
  };

  template <typename Visit>
  void for_terms(Visit visit) const {
    for (std::size_t b = 0; b < held_.size(); ++b) {
      if (rows_.blocks[b].penalty.term >= 0) visit(b, rows_.blocks[b].penalty.term);
    }
  }

  template <typename Measure>
  Vector by_term(Measure measure) const {
    Vector out = Vector::Zero(problem_.terms);
    for_terms([&](std::size_t b, Index term) { out[term] += measure(held_[b]); });
    return out;
  }

  // W^-1 x
  Matrix noise_times(const MatrixIn& x) const {
    if (problem_.previous == nullptr) return variances_.asDiagonal() * x;
    Matrix out(x.rows(), x.cols());
    for (Index j = 0; j < x.cols(); ++j) out.col(j) = weights_.solve(x.col(j));
    return out;
  }

  bool factor_weights() {
    const Vector all = Vector::Ones(rows_.n);
    variances_ = design_.gram().diagonal().cwiseInverse();
    return weights_.factor(design_.gram(), all);
  }

  // Q = root root' - removed removed'.
  bool factor(const Vector& lambda, Solution& out) {
    if (!factor_weights() && !(design_.fall_back() && factor_weights())) return false;
    const Index n = rows_.n;
    Matrix& lower = square_;
    if (problem_.previous != nullptr) lower = noise_times(Matrix::Identity(n, n));
    lower.resize(n, n);
    for (Index j = 0; j < n; ++j) {
      if (problem_.previous == nullptr) lower.col(j) = variances_[j] * Vector::Unit(n, j);
      for_terms([&](std::size_t b, Index term) {
        const Matrix& covariance = held_[b].covariance;
        if (covariance.size() > 0)
          kernels().axpy(n - j, 1 / lambda[term], &covariance(j, j), &lower(j, j));
      });
    }
    for_terms([&](std::size_t b, Index term) {
      const Matrix& columns = held_[b].columns;
      add_product(1 / lambda[term], view(columns), view(columns).t(), lower, kLowerResult);
    });
    if (!cholesky(lower)) return false;
    invert_upper(view(lower).t(), root_);
    const Qr white = factor_qr(product(view(root_).t(), view(plain_)));
    basis_ = white.thin_q();
    removed_ = product(view(root_), view(basis_), kUpperLeft);
    out.log_det = weights_.log_det() + 2 * (lower.diagonal().array().log().sum() +
                                            white.packed.diagonal().array().abs().log().sum());
    out.unpenalised = static_cast<double>(plain_.cols());
    return true;
  }

  // The covariance of the predictors, W^-1 - W^-1 Q W^-1, where W has entries. Also sets the edf.
  Arrow posterior(const Matrix& q, Solution& out) const {
    const Index n = rows_.n;
    Arrow inverse(design_.gram().layout);
    if (problem_.previous == nullptr) {
      Vector room = -removed_.rowwise().squaredNorm();
      for (Index j = 0; j < n; ++j) kernels().add_squares(j + 1, 0, &root_(0, j), room.data());
      out.edf = static_cast<double>(n) - room.dot(variances_);
      inverse.values = variances_.array() * (1 - room.array() * variances_.array());
      return inverse;
    }
    const Matrix hat = Matrix::Identity(n, n) - noise_times(q);
    out.edf = hat.trace();
    const Matrix whole = noise_times(hat.transpose());
    for (Index row = 0; row < n; ++row) {
      const Index i = places_[row] - 1;
      for (const Index j : {i, Index{places_[problem_.previous[row] - 1] - 1}})
        inverse.values[inverse.entry(i, 0, j, 0)] = whole(i, j);
    }
    return inverse;
  }

  Vector multipliers(const RowBlock& block) const {
    return rows_.runs.sorted(Eigen::Map<const Vector>(block.multiplier, rows_.n));
  }

  void multiply(const RowBlock& block, Matrix& square) const {
    if (block.multiplier == nullptr) return;
    const Vector scale = multipliers(block);
    square = scale.asDiagonal() * square * scale.asDiagonal();
  }

  // Each row's level of a block's `by`; empty if it has none.
  Indices copy_of_rows(const RowBlock& block) const {
    Indices out;
    for (Index k = 0; block.group >= 0 && k < rows_.n; ++k)
      out.push_back(rows_.groups[block.group].level[rows_.runs.order[k]] - 1);
    return out;
  }

  void keep_levels_apart(const RowBlock& block, Matrix& square) const {
    const Indices copy = copy_of_rows(block);
    for (Index j = 0; j < static_cast<Index>(copy.size()); ++j) {
      for (Index i = 0; i < square.rows(); ++i) square(i, j) *= copy[i] == copy[j] ? 1 : 0;
    }
  }

  // A block's columns, or those with other values in its pieces.
  Matrix whole_columns(const RowBlock& block, const std::vector<Matrix>* values) const {
    Matrix own = Matrix::Constant(rows_.n, block.size(), block.prior ? 0 : 1);
    if (block.x != nullptr)
      own = rows_.runs.sorted(Eigen::Map<const Matrix>(block.x, rows_.n, block.inputs));
    if (block.turn.size() > 0) own = product(view(own), view(block.turn));
    for (Index run = 0; block.prior && run < rows_.runs.count(); ++run) {
      const Piece& piece = block.basis.pieces[run];
      const Matrix& found = values == nullptr ? piece.values : (*values)[run];
      for (Index j = 0; j < found.cols(); ++j)
        own.col(piece.columns[j]).segment(rows_.runs.starts[run], found.rows()) = found.col(j);
    }
    if (block.multiplier != nullptr) own = multipliers(block).asDiagonal() * own;
    if (block.group < 0) return own;
    const Indices copy = copy_of_rows(block);
    Matrix out = Matrix::Zero(rows_.n, own.cols() * rows_.groups[block.group].levels);
    for (Index i = 0; i < rows_.n; ++i)
      out.row(i).segment(copy[i] * own.cols(), own.cols()) = own.row(i);
    return out;
  }

  void find_plain() {
    Matrix all(rows_.n, 0);
    for (std::size_t b = 0; b < held_.size(); ++b) {
      if (rows_.blocks[b].penalty.term >= 0) continue;
      all.conservativeResize(Eigen::NoChange, all.cols() + held_[b].columns.cols());
      all.rightCols(held_[b].columns.cols()) = held_[b].columns;
    }
    const Vector roots = design_.gram().diagonal().cwiseAbs().cwiseSqrt();
    Indices kept;
    const Matrix basis = factor_independent(roots.asDiagonal() * all, kept).thin_q();
    plain_ = select_columns(all, kept);
    judged_.resize(rows_.n);
    for (Index k = 0; k < rows_.n; ++k)
      judged_[rows_.runs.order[k]] = 1 - basis.row(k).squaredNorm() >= kLeverageRoom ? 1 : 0;
    totals_.resize(rows_.responses);
    for (Index r = 0; r < rows_.responses; ++r) {
      Matrix y = design_.right(r).cwiseQuotient(roots);
      add_product(-1, view(basis), view(product(view(basis).t(), view(y))), y);
      totals_[r] = y.squaredNorm() + (design_.rows().likelihood->is_quadratic() ? 0 : problem_.n);
    }
  }

  // The errors in a fold f are Q[f, f]^-1 a[f].
  double leave_folds_out(const Matrix& q, const Vector& a) const {
    Vector errors(rows_.n);
    for (Index fold = 1; fold <= problem_.folds; ++fold) {
      Indices held;
      for (Index k = 0; k < rows_.n; ++k) {
        if (rows_.fold[rows_.runs.order[k]] == fold) held.push_back(k);
      }
      Matrix own = select_columns(select_columns(q, held).transpose(), held);
      own.diagonal().array() += kLeverageRoom * own.diagonal().mean();
      if (!cholesky(own)) return kInfinity;
      const Matrix root = invert_upper(view(own).t());
      const Matrix found =
          product(view(root), view(product(view(root).t(), view(select_rows(a, held)))));
      for (Index k = 0; k < found.size(); ++k) errors[held[k]] = found(k);
    }
    return errors.dot(design_.gram().times(errors));
  }

  // dK a for each hyperparameter, with the traces of Q dK and the growth of each term.
  Matrix find_directions(const Vector& lambda, const Matrix& q, const Vector& a, bool settings,
                         Solution& out) {
    const Index shapes = problem_.settings;
    Matrix directions = Matrix::Zero(a.size(), shapes + problem_.terms);
    out.traces = Vector::Zero(directions.cols());
    out.growth = Vector::Zero(shapes);
    for_terms([&](std::size_t b, Index term) {
      const Held& held = held_[b];
      RowBlock& block = rows_.blocks[b];
      const double scale = 1 / lambda[term];
      if (held.covariance.size() > 0) {
        for (Index j = 0; j < a.size(); ++j) {
          const Index count = a.size() - j;
          const double* below = &held.covariance(j, j);
          double* direction = &directions(j, shapes + term);
          out.traces[shapes + term] -=
              scale * (2 * kernels().dot(count, below, &q(j, j)) - *below * q(j, j));
          *direction -= scale * kernels().dot(count, below, &a[j]);
          kernels().axpy(count - 1, -scale * a[j], below + 1, direction + 1);
        }
        if (settings && block.settings > 0)
          add_covariance_slopes(block, scale, q, a, directions, out.traces);
        return;
      }
      const Matrix image = product(view(q), view(held.columns));
      const Matrix beta = product(view(held.columns).t(), view(a));
      out.traces[shapes + term] -= scale * image.cwiseProduct(held.columns).sum();
      add_product(-scale, view(held.columns), view(beta), directions.col(shapes + term));
      for (Index j = 0; settings && j < block.settings; ++j) {
        const std::vector<Matrix> pieces = block.prior->differentiate(j, block.basis);
        const Matrix slope = whole_columns(block, &pieces);
        auto direction = directions.col(block.first_setting + j);
        out.traces[block.first_setting + j] = 2 * scale * image.cwiseProduct(slope).sum();
        out.growth[block.first_setting + j] =
            2 * dispersion_ *
            design_.gram().diagonal().dot(held.columns.cwiseProduct(slope).rowwise().sum());
        add_product(scale, view(slope), view(beta), direction);
        add_product(scale, view(held.columns), view(product(view(slope).t(), view(a))), direction);
      }
    });
    out.term_edf = -out.traces.tail(problem_.terms);
    return directions;
  }

  void add_covariance_slopes(RowBlock& block, double scale, const Matrix& q, const Vector& a,
                             Matrix& directions, Vector& traces) const {
    CovarianceSlopes slopes;
    if (block.multiplier == nullptr) {
      slopes = block.prior->covariance_slopes(q, a, copy_of_rows(block));
    } else {
      Matrix multiplied = q;
      multiply(block, multiplied);
      slopes = block.prior->covariance_slopes(multiplied, a.cwiseProduct(multipliers(block)),
                                              copy_of_rows(block));
      slopes.directions = multipliers(block).asDiagonal() * slopes.directions;
    }
    traces.segment(block.first_setting, block.settings) = scale * slopes.traces;
    directions.middleCols(block.first_setting, block.settings) = scale * slopes.directions;
  }

  // A shape acts as a direction d = W^-1 image, and any direction moves the fit by W^-1 Q d, less d
  // for a shape.
  void find_slopes(Matrix directions, const Matrix& q, const Vector& a, const DesignSlopes& data,
                   Solution& out) const {
    const Index count = problem_.settings;
    out.gains = product(view(directions).t(), view(a));
    out.gains.head(count) += data.gains;
    const Matrix shaped = noise_times(data.images);
    directions.leftCols(count) += shaped;
    const Matrix images = product(view(q), view(directions));
    out.traces += product(view(images).t(), view(noise_times(data.tilt)));
    out.traces.head(count) += data.traces - product(view(shaped).t(), view(data.tilt));
    out.curvature = product(view(directions).t(), view(images));
    out.curvature.topLeftCorner(count, count) +=
        data.curvature - product(view(shaped).t(), view(data.images));
    follow_dispersion(dispersion_slopes_, out);
  }

  void describe(const Matrix& directions, const Vector& fitted, Index response, Description& out) {
    out = design_.describe(fitted, response);
    out.curves.resize(rows_.n, problem_.terms);
    for (Index t = 0; t < problem_.terms; ++t) {
      const Vector own =
          design_.gram().times(-directions.col(problem_.settings + t)).cwiseProduct(variances_);
      for (Index k = 0; k < rows_.n; ++k) out.curves(rows_.runs.order[k], t) = own[k];
    }
    out.spread = product(view(Matrix(out.curves.cwiseAbs2())).t(), view(out.weights));
  }

  Problem& problem_;
  Rows& rows_;
  std::vector<int> places_;
  RowDesign design_;
  std::vector<Held> held_;
  double dispersion_ = 1;
  Vector dispersion_slopes_;
  Matrix plain_;
  Vector judged_;
  Vector totals_;
  ArrowFactor weights_;
  Vector variances_;  // One over the diagonal of W.
  Matrix basis_;      // Of the whitened plain columns.
  Matrix removed_;
  // Kept between solves, since fresh pages cost as much as the arithmetic.
  Matrix square_;
  Matrix root_;
};

}  // namespace

std::unique_ptr<Solver> dual_solver(Problem& problem) { return std::make_unique<Dual>(problem); }

}  // namespace basisreg
