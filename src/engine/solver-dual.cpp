// The dual form: V = I + sum_t K_t / lambda_t over the rows, with the unpenalised columns projected
// out of its inverse.
#include <cmath>
#include <limits>

#include "engine/solver.h"
#include "linalg/cholesky.h"
#include "linalg/product.h"
#include "linalg/qr.h"
#include "linalg/simd.h"

namespace basisreg {
namespace {

class Dual final : public Solver {
 public:
  explicit Dual(Problem& problem)
      : problem_(problem), rows_(problem.carriers[0]), held_(rows_.blocks.size()) {}

  Prepared prepare(const Shapes& shapes, const Vector& least) override {
    for (std::size_t b = 0; b < held_.size(); ++b) {
      const Block& block = rows_.blocks[b];
      Held& held = held_[b];
      const bool given = block.prior->has_covariance();
      if (held.current && block.settings == 0) continue;
      // A covariance matrix drops nothing, so it serves every lambda.
      const Vector floor = given ? Vector::Ones(least.size()) : least;
      if (!renew_request(problem_, block, shapes, floor, held.request) && held.current) continue;
      if (given) {
        block.prior->covariance(held.request, held.covariance);
        weigh(held.covariance);
        keep_levels_apart(b, held.covariance);
      } else {
        const Built built = block.prior->build(held.request, held.basis);
        held.current = built == Built::kDone;
        if (!held.current) return {built, block.term};
        held.columns = whole_columns(
            b, [&](Index run) -> const Matrix& { return held.basis.pieces[run].values; });
      }
      held.current = true;
    }
    if (!started_) find_plain();
    return {};
  }

  Vector sizes() const override {
    return by_term(
        [](const Held& held) { return held.covariance.trace() + held.columns.squaredNorm(); });
  }

  Vector counts() const override {
    return by_term([](const Held& held) {
      return held.covariance.size() > 0 ? std::numeric_limits<double>::infinity()
                                        : static_cast<double>(held.columns.cols());
    });
  }

  bool solve(const Vector& lambda, Index response, Wanted wanted, Solution& out) override {
    const Index n = rows_.nodes;
    Matrix& lower = square_;
    lower.resize(n, n);
    for (Index j = 0; j < n; ++j) {
      lower.col(j).setZero();
      lower(j, j) = 1;
      for_terms([&](std::size_t b, Index term) {
        const Matrix& covariance = held_[b].covariance;
        if (covariance.size() > 0)
          kernels().axpy(n - j, 1 / lambda[term], &covariance(j, j), &lower(j, j));
      });
    }
    for_terms([&](std::size_t b, Index term) {
      const Held& held = held_[b];
      add_product(1 / lambda[term], view(held.columns), view(held.columns).t(), lower,
                  kLowerResult);
    });
    if (!cholesky(lower)) return false;
    // Q = root root' - removed removed'.
    invert_upper(view(lower).t(), root_);
    const Matrix& root = root_;
    const Qr white = factor_qr(product(view(root).t(), view(plain_)));
    const Matrix removed = product(view(root), view(white.thin_q()), kUpperLeft);
    Matrix turned = product(view(root).t(), view(problem_.y.col(response)));
    const Matrix basis = white.thin_q();
    add_product(-1, view(basis), view(product(view(basis).t(), view(turned))), turned);
    const Vector a = product(view(root), view(turned));
    Vector room = -removed.rowwise().squaredNorm();
    for (Index j = 0; j < n; ++j) kernels().add_squares(j + 1, 0, &root(0, j), room.data());

    out.minimum = turned.squaredNorm();
    out.rss = a.squaredNorm();
    out.log_det = 2 * (lower.diagonal().array().log().sum() +
                       white.packed.diagonal().array().abs().log().sum());
    out.unpenalised = static_cast<double>(plain_.cols());
    out.edf = static_cast<double>(n) - room.sum();
    if (wanted.leave_one_out) out.held_out = leave_one_out(a, room);
    Matrix& q = lower;
    if (wanted.folds || wanted.lambda_slopes || wanted.fitted) {
      outer_gram(view(root), q, kUpperLeft);
      add_product(-1, view(removed), view(removed).t(), q);
    }
    if (wanted.folds) out.held_out = leave_folds_out(q, a);
    if (wanted.lambda_slopes || wanted.fitted)
      find_slopes(lambda, q, a, wanted.setting_slopes, out);
    if (wanted.fitted) out.residual = a;
    return true;
  }

 private:
  struct Held {
    Request request;
    Basis basis;
    Matrix columns;     // Weighted, with a copy for each level of `by`.
    Matrix covariance;  // Weighted, for a block that has no columns.
    bool current = false;
  };

  template <typename Visit>
  void for_terms(Visit visit) const {
    for (std::size_t b = 0; b < held_.size(); ++b) {
      if (rows_.blocks[b].term >= 0) visit(b, rows_.blocks[b].term);
    }
  }

  template <typename Measure>
  Vector by_term(Measure measure) const {
    Vector out = Vector::Zero(problem_.terms);
    for_terms([&](std::size_t b, Index term) { out[term] += measure(held_[b]); });
    return out;
  }

  void weigh(Matrix& square) const {
    if (rows_.scale.size() > 0)
      square = rows_.scale.asDiagonal() * square * rows_.scale.asDiagonal();
  }

  // Each row's level of a block's `by`; empty if it has none.
  Indices copy_of_rows(std::size_t b) const {
    Indices out;
    if (rows_.blocks[b].copies == 1) return out;
    for (const Panel& panel : rows_.panels) out.insert(out.end(), panel.size, panel.copies[b]);
    return out;
  }

  void keep_levels_apart(std::size_t b, Matrix& square) const {
    const Indices copy = copy_of_rows(b);
    for (Index j = 0; j < static_cast<Index>(copy.size()); ++j) {
      for (Index i = 0; i < square.rows(); ++i) square(i, j) *= copy[i] == copy[j] ? 1 : 0;
    }
  }

  template <typename Values>
  Matrix whole_columns(std::size_t b, Values values_of) const {
    const Basis& basis = held_[b].basis;
    Matrix out = Matrix::Zero(rows_.nodes, basis.size * rows_.blocks[b].copies);
    for (const Panel& panel : rows_.panels) {
      const Matrix& values = values_of(panel.run);
      for (Index j = 0; j < values.cols(); ++j) {
        const Index column = panel.copies[b] * basis.size + basis.pieces[panel.run].columns[j];
        out.col(column).segment(panel.first, panel.size) = values.col(j);
      }
    }
    if (rows_.scale.size() > 0) out = rows_.scale.asDiagonal() * out;
    return out;
  }

  void find_plain() {
    Matrix all(rows_.nodes, 0);
    for (std::size_t b = 0; b < held_.size(); ++b) {
      if (rows_.blocks[b].term >= 0) continue;
      all.conservativeResize(Eigen::NoChange, all.cols() + held_[b].columns.cols());
      all.rightCols(held_[b].columns.cols()) = held_[b].columns;
    }
    Indices kept;
    const Qr qr = factor_independent(all, kept);
    plain_ = select_columns(all, kept);
    plain_leverage_ = qr.thin_q().rowwise().squaredNorm();
    started_ = true;
  }

  double leave_one_out(const Vector& a, const Vector& room) const {
    double sum = 0;
    for (Index i = 0; i < a.size(); ++i) {
      if (1 - plain_leverage_[i] < kLeverageRoom) continue;
      if (room[i] < kLeverageRoom) return std::numeric_limits<double>::infinity();
      sum += std::pow(a[i] / room[i], 2);
    }
    return sum;
  }

  // The errors in a fold f are Q[f, f]^-1 a[f].
  double leave_folds_out(const Matrix& q, const Vector& a) const {
    double sum = 0;
    for (Index fold = 0; fold < problem_.folds; ++fold) {
      Indices held;
      for (const Panel& panel : rows_.panels) {
        for (Index i = 0; panel.fold == fold && i < panel.size; ++i)
          held.push_back(panel.first + i);
      }
      Matrix own = select_columns(select_columns(q, held).transpose(), held);
      Matrix errors = select_columns(a.transpose(), held);
      own.diagonal().array() += kLeverageRoom * own.diagonal().mean();
      if (!cholesky(own)) return std::numeric_limits<double>::infinity();
      const Matrix root = invert_upper(view(own).t());
      sum += product(view(product(view(errors), view(root))), view(root).t()).squaredNorm();
    }
    return sum;
  }

  void find_slopes(const Vector& lambda, const Matrix& q, const Vector& a, bool settings,
                   Solution& out) {
    const Index shapes = problem_.settings;
    Matrix directions = Matrix::Zero(a.size(), shapes + problem_.terms);
    out.traces = Vector::Zero(directions.cols());
    out.growth = Vector::Zero(shapes);
    for_terms([&](std::size_t b, Index term) {
      const Held& held = held_[b];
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
        if (settings) add_covariance_slopes(b, scale, q, a, directions, out.traces);
        return;
      }
      const Matrix image = product(view(q), view(held.columns));
      const Matrix beta = product(view(held.columns).t(), view(a));
      out.traces[shapes + term] -= scale * image.cwiseProduct(held.columns).sum();
      add_product(-scale, view(held.columns), view(beta), directions.col(shapes + term));
      const Block& block = rows_.blocks[b];
      for (Index j = 0; settings && j < block.settings; ++j) {
        const std::vector<Matrix> pieces = block.prior->differentiate(j, held.basis);
        const Matrix slope =
            whole_columns(b, [&](Index run) -> const Matrix& { return pieces[run]; });
        auto direction = directions.col(block.first_setting + j);
        out.traces[block.first_setting + j] = 2 * scale * image.cwiseProduct(slope).sum();
        out.growth[block.first_setting + j] = 2 * held.columns.cwiseProduct(slope).sum();
        add_product(scale, view(slope), view(beta), direction);
        add_product(scale, view(held.columns), view(product(view(slope).t(), view(a))), direction);
      }
    });
    out.term_edf = -out.traces.tail(problem_.terms);
    out.curves = -directions.rightCols(problem_.terms);
    out.spread = out.curves.colwise().squaredNorm();
    out.gains = product(view(directions).t(), view(a));
    out.curvature = product(view(directions).t(), view(product(view(q), view(directions))));
  }

  void add_covariance_slopes(std::size_t b, double scale, const Matrix& q, const Vector& a,
                             Matrix& directions, Vector& traces) const {
    const Block& block = rows_.blocks[b];
    if (block.settings == 0) return;
    CovarianceSlopes slopes;
    if (rows_.scale.size() == 0) {
      slopes = block.prior->covariance_slopes(q, a, copy_of_rows(b));
    } else {
      Matrix weighted = q;
      weigh(weighted);
      slopes =
          block.prior->covariance_slopes(weighted, a.cwiseProduct(rows_.scale), copy_of_rows(b));
      slopes.directions = rows_.scale.asDiagonal() * slopes.directions;
    }
    traces.segment(block.first_setting, block.settings) = scale * slopes.traces;
    directions.middleCols(block.first_setting, block.settings) = scale * slopes.directions;
  }

  Problem& problem_;
  Carrier& rows_;
  std::vector<Held> held_;
  bool started_ = false;
  Matrix plain_;
  Vector plain_leverage_;
  // Kept between solves, since fresh pages cost as much as the arithmetic.
  Matrix square_;
  Matrix root_;
};

}  // namespace

std::unique_ptr<Solver> dual_solver(Problem& problem) { return std::make_unique<Dual>(problem); }

}  // namespace basisreg
