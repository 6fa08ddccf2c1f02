// The primal form: A = C'GC + Lambda, and beta = A^-1 C'Gy.
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "design/normal.h"
#include "engine/solver.h"
#include "linalg/product.h"

namespace basisreg {
namespace {

class Primal final : public Solver {
 public:
  explicit Primal(Problem& problem) : problem_(problem), normal_(problem) {
    weighted_y_ = Matrix::Zero(problem.nodes(), problem.y.cols());
    problem.add_gram_times(0, problem.y, weighted_y_);
  }

  Prepared prepare(const Shapes& shapes, const Vector& least) override {
    const Prepared prepared = normal_.assemble(shapes, least);
    if (prepared.built != Built::kDone) return prepared;
    const Layout& layout = normal_.gram().layout;
    owners_.resize(layout.size());
    Indices unpenalised;
    for (Index place = 0; place < layout.size(); ++place) {
      owners_[place] = normal_.owners()[layout.seen(place)];
      if (owners_[place] < 0) unpenalised.push_back(place);
    }
    if (!aliased_) find_aliased(unpenalised);
    dropped_.clear();
    for (const Index k : *aliased_) dropped_.push_back(unpenalised[k]);
    rank_ = static_cast<double>(unpenalised.size() - dropped_.size());
    return prepared;
  }

  Vector sizes() const override { return by_term(normal_.gram().diagonal()); }
  Vector counts() const override { return by_term(Vector::Ones(normal_.gram().layout.size())); }

  bool solve(const Vector& lambda, Index response, Wanted wanted, Solution& out) override {
    const Vector penalty = by_place(lambda);
    if (wanted.leave_one_out && judged_.empty()) find_judged();
    if (!wanted.factored) {
      if (!factor_.factor(normal_.gram(), penalty, dropped_)) return false;
      const bool inverted = wanted.setting_slopes || wanted.leave_one_out;
      if (inverted) factor_.invert(inverse_);
      variances_ = inverted ? inverse_.diagonal() : factor_.inverse_diagonal();
    }
    const Vector right = normal_.transpose_times(weighted_y_.col(response));
    const Vector beta = factor_.solve(right);
    Vector residual = -normal_.times(beta);
    residual.head(problem_.y.rows()) += problem_.y.col(response);
    Vector a = Vector::Zero(residual.size());
    for (std::size_t c = 0; c < problem_.carriers.size(); ++c) {
      const Carrier& carrier = problem_.carriers[c];
      problem_.add_gram_times(c, residual.segment(carrier.first, carrier.nodes), a);
    }
    out.rss = std::max(residual.dot(a), 0.0);
    out.minimum = out.rss + beta.dot(penalty.cwiseProduct(beta));
    out.log_det = factor_.log_det() - counts().dot(lambda.array().log().matrix());
    out.unpenalised = rank_;
    out.term_edf = by_term(1 - penalty.array() * variances_.array());
    out.edf = rank_ + out.term_edf.sum();
    if (wanted.leave_one_out) out.held_out = leave_one_out(residual);
    if (wanted.folds && !leave_folds_out(penalty, right, response, out.held_out)) return false;
    if (wanted.lambda_slopes) find_slopes(lambda, beta, a, wanted.setting_slopes, out);
    if (wanted.fitted) {
      describe_terms(beta, out);
      out.residual = std::move(residual);
    }
    return true;
  }

 private:
  Vector by_term(const Vector& values) const {
    Vector out = Vector::Zero(problem_.terms);
    for (Index place = 0; place < values.size(); ++place) {
      if (owners_[place] >= 0) out[owners_[place]] += values[place];
    }
    return out;
  }

  Vector by_place(const Vector& lambda) const {
    Vector out(owners_.size());
    for (Index place = 0; place < out.size(); ++place) {
      out[place] = owners_[place] < 0 ? 0 : lambda[owners_[place]];
    }
    return out;
  }

  // Unpenalised columns have no settings, so which of them are redundant is decided once.
  void find_aliased(const Indices& unpenalised) {
    Indices tested;
    for (std::size_t j = 0; j < normal_.owners().size(); ++j) {
      if (normal_.owners()[j] < 0) tested.push_back(static_cast<Index>(j));
    }
    aliased_.emplace();
    for (const Index place : dependent_places(normal_.gram(), tested)) {
      aliased_->push_back(std::lower_bound(unpenalised.begin(), unpenalised.end(), place) -
                          unpenalised.begin());
    }
  }

  Vector leverages() const {
    Vector out(problem_.y.rows());
    for (const Sheet& sheet : normal_.sheets(0)) {
      const Panel& panel = *sheet.panel;
      out.segment(panel.first, panel.size) =
          product(view(sheet.values), view(inverse_.gather(panel.level, sheet.columns)))
              .cwiseProduct(sheet.values)
              .rowwise()
              .sum();
    }
    return out;
  }

  // A row that the unpenalised columns fit exactly says nothing about any setting.
  void find_judged() {
    constexpr double kVanishing = 1e60;
    factor_.factor(normal_.gram(), by_place(Vector::Constant(problem_.terms, kVanishing)),
                   dropped_);
    factor_.invert(inverse_);
    const Vector hat = leverages();
    for (Index i = 0; i < hat.size(); ++i) judged_.push_back(1 - hat[i] >= kLeverageRoom);
  }

  double leave_one_out(const Vector& residual) const {
    const Vector hat = leverages();
    double sum = 0;
    for (Index i = 0; i < hat.size(); ++i) {
      if (!judged_[i]) continue;
      if (1 - hat[i] < kLeverageRoom) return std::numeric_limits<double>::infinity();
      sum += std::pow(residual[i] / (1 - hat[i]), 2);
    }
    return sum;
  }

  bool leave_folds_out(const Vector& penalty, const Vector& right, Index response, double& sum) {
    // An unpenalised column may have no rows outside a fold. A ridge sets it to zero there. It is
    // kept well below any penalty, since a basis can stand in for the columns that it shrinks.
    constexpr double kMostRidge = 1e-11;
    constexpr double kRidgeShare = 1e-3;
    const Vector diagonal = normal_.gram().diagonal();
    double ridge = kMostRidge;
    for (Index j = 0; j < penalty.size(); ++j) {
      if (penalty[j] > 0) ridge = std::min(ridge, kRidgeShare * penalty[j] / diagonal[j]);
    }
    const Vector firm = (penalty.array() > 0).select(penalty, ridge * diagonal);
    sum = 0;
    for (Index fold = 0; fold < problem_.folds; ++fold) {
      Arrow rest;
      rest.reset(normal_.gram().layout);
      Vector held = Vector::Zero(problem_.y.rows());
      for (const Sheet& sheet : normal_.sheets(0)) {
        if (sheet.panel->fold != fold) continue;
        normal_.add_own(sheet, rest);
        held.segment(sheet.panel->first, sheet.panel->size).setOnes();
      }
      rest.corner = normal_.gram().corner - rest.corner;
      rest.border = normal_.gram().border - rest.border;
      ArrowFactor factor;
      if (!factor.factor(rest, firm, dropped_)) return false;
      const Vector y = problem_.y.col(response).cwiseProduct(held);
      const Vector beta = factor.solve(right - normal_.transpose_times(y));
      sum += (y - normal_.times(beta).cwiseProduct(held)).squaredNorm();
    }
    return true;
  }

  // Each dK a is d + C Lambda^-1 pull, where d = dC beta and pull = dC' a for a setting, and d = 0
  // and pull = -Lambda beta for a log lambda. With h = C'G d, their inner products in Q are
  // d'Gd + pull' Lambda^-1 pull - (h - pull)' A^-1 (h - pull).
  void find_slopes(const Vector& lambda, const Vector& beta, const Vector& a, bool settings,
                   Solution& out) {
    const Index shapes = problem_.settings;
    const Index all = shapes + problem_.terms;
    const Vector penalty = by_place(lambda);
    out.traces = Vector::Zero(all);
    out.traces.tail(problem_.terms) = -out.term_edf;
    out.gains = Vector::Zero(all);
    out.growth = Vector::Zero(shapes);
    out.curvature = Matrix::Zero(all, all);
    Matrix pulls = Matrix::Zero(beta.size(), all);
    for (Index place = 0; place < beta.size(); ++place) {
      if (owners_[place] >= 0)
        pulls(place, shapes + owners_[place]) = -penalty[place] * beta[place];
    }
    Matrix images = Matrix::Zero(beta.size(), all);
    if (settings && shapes > 0) add_setting_slopes(beta, a, pulls, images, out);
    out.gains += product(view(pulls).t(), view(beta));
    const Matrix white = factor_.whiten(images - pulls);
    pulls.array().colwise() *= (penalty.array() > 0).select(penalty.array().rsqrt(), 0);
    add_product(1, view(pulls).t(), view(pulls), out.curvature);
    add_product(-1, view(white).t(), view(white), out.curvature);
  }

  void add_setting_slopes(const Vector& beta, const Vector& a, Matrix& pulls, Matrix& images,
                          Solution& out) {
    const std::vector<ColumnSlope> slopes = normal_.slopes(inverse_, beta, a);
    const Index shapes = problem_.settings;
    Matrix weighted = Matrix::Zero(problem_.nodes(), shapes);
    const auto for_settings = [&](const auto& visit) {
      for (std::size_t c = 0; c < problem_.carriers.size(); ++c) {
        for (const Block& block : problem_.carriers[c].blocks) {
          for (Index j = 0; j < block.settings; ++j) visit(c, block.first_setting + j);
        }
      }
    };
    for_settings([&](std::size_t c, Index j) {
      problem_.add_gram_times(c, slopes[j].moved, weighted.col(j));
    });
    for_settings([&](std::size_t c, Index j) {
      const Carrier& carrier = problem_.carriers[c];
      const Vector& moved = slopes[j].moved;
      out.traces[j] = slopes[j].trace;
      out.growth[j] = slopes[j].growth;
      out.gains[j] = moved.dot(a.segment(carrier.first, carrier.nodes));
      pulls.col(j) = slopes[j].pulled;
      add_product(1, view(weighted.middleRows(carrier.first, carrier.nodes)).t(), view(moved),
                  out.curvature.col(j).head(shapes));
    });
    images.leftCols(shapes) = normal_.transpose_times(weighted);
  }

  void describe_terms(const Vector& beta, Solution& out) const {
    out.spread = Vector::Zero(problem_.terms);
    out.curves = Matrix::Zero(problem_.y.rows(), problem_.terms);
    const Layout& layout = normal_.gram().layout;
    for (std::size_t c = 0; c < problem_.carriers.size(); ++c) {
      const std::vector<Block>& blocks = problem_.carriers[c].blocks;
      for (const Sheet& sheet : normal_.sheets(c)) {
        for (std::size_t b = 0; b < blocks.size(); ++b) {
          if (blocks[b].term < 0) continue;
          const Index first = sheet.starts[b];
          Vector own(sheet.starts[b + 1] - first);
          for (Index j = 0; j < own.size(); ++j) {
            own[j] = beta[layout.place(sheet.panel->level, sheet.columns[first + j])];
          }
          const auto fitted = [&](const Matrix& values) {
            return product(view(values.middleCols(first, own.size())), view(own));
          };
          const Vector values = fitted(sheet.values);
          out.spread[blocks[b].term] += values.dot(Vector(fitted(sheet.gram_values())));
          if (c == 0)
            out.curves.col(blocks[b].term).segment(sheet.panel->first, values.size()) = values;
        }
      }
    }
  }

  Problem& problem_;
  Normal normal_;
  Matrix weighted_y_;
  Indices owners_;                  // The term of each coefficient, or -1.
  std::optional<Indices> aliased_;  // Counted among the unpenalised coefficients,
  Indices dropped_;                 // and among all.
  double rank_ = 0;
  std::vector<bool> judged_;
  ArrowFactor factor_;
  Arrow inverse_;
  Vector variances_;  // Its diagonal.
};

}  // namespace

std::unique_ptr<Solver> primal_solver(Problem& problem) {
  return std::make_unique<Primal>(problem);
}

}  // namespace basisreg
