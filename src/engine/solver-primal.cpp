#include "engine/solver-primal.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/product.h"

namespace basisreg {

Prepared Primal::prepare(const Shapes& shapes, const Vector& least) {
  const Prepared prepared = design_.prepare(shapes, least);
  if (prepared.built != Built::kDone) return prepared;
  settings_ = shapes.settings;
  dispersion_slopes_.setZero(settings_.size());
  log_dispersion_ = design_.log_dispersion(dispersion_slopes_);
  if (layout_ != design_.gram().layout) find_places();
  return prepared;
}

// Unpenalised columns have no settings, so which of them are redundant is decided once.
void Primal::find_places() {
  layout_ = design_.gram().layout;
  kept_.setOnes(layout_->size());
  free_.setZero(layout_->size());
  Indices unpenalised;
  for (std::size_t b = 0; b < design_.penalties().size(); ++b) {
    const Penalty& penalty = design_.penalties()[b];
    const bool excluded = b < problem_.excluded.size() && problem_.excluded[b];
    penalty.for_places([&](Index j, Index place) {
      kept_[place] = excluded ? 0 : 1;
      if (excluded || !penalty.is_free(j)) return;
      free_[place] = 1;
      unpenalised.push_back(place);
    });
  }
  if (!problem_.aliased) {
    Vector dependent = Vector::Zero(free_.size());
    for (const Index place : dependent_places(design_.gram(), free_)) dependent[place] = 1;
    problem_.aliased.emplace();
    for (std::size_t k = 0; k < unpenalised.size(); ++k) {
      if (dependent[unpenalised[k]] > 0) problem_.aliased->push_back(static_cast<Index>(k));
    }
  }
  for (const Index k : *problem_.aliased) kept_[unpenalised[k]] = free_[unpenalised[k]] = 0;
}

template <typename Value>
Vector Primal::by_term(const Value& value) const {
  Vector out = Vector::Zero(problem_.terms);
  for (const Penalty& penalty : design_.penalties()) {
    if (penalty.term < 0) continue;
    penalty.for_places([&](Index /*j*/, Index place) {
      if (kept_[place] > free_[place]) out[penalty.term] += value(place);
    });
  }
  return out;
}

Vector Primal::sizes() const {
  const Vector squares = design_.gram().diagonal().cwiseAbs() * std::exp(log_dispersion_);
  const Precision unit(design_.penalties(), settings_, Vector::Ones(problem_.terms),
                       squares.size());
  return by_term(
      [&](Index j) { return unit.ridge()[j] > 0 ? squares[j] / unit.ridge()[j] : squares[j]; });
}

Vector Primal::counts() const {
  return by_term([](Index /*place*/) { return 1; });
}

Arrow Primal::hessian(Arrow gram) const {
  precision_.add_to(gram);
  return gram;
}

bool Primal::refactor() {
  return factor_.factor(hessian(design_.gram()), kept_) ||
         (design_.fall_back() && factor_.factor(hessian(design_.gram()), kept_));
}

void Primal::set_lambda(const Vector& lambda) {
  precision_ =
      Precision(design_.penalties(), settings_, lambda * std::exp(-log_dispersion_), kept_.size());
}

bool Primal::find_mode(const Vector& lambda, Index response) {
  set_lambda(lambda);
  for (Renewal renewal = Renewal::kGram; renewal != Renewal::kNothing;
       renewal = design_.renew(mode_, response)) {
    if (renewal == Renewal::kGram && !refactor()) return false;
    mode_ = factor_.solve(design_.right(response));
    if (!mode_.allFinite()) return false;
  }
  return true;
}

bool Primal::solve(const Vector& lambda, Index response, Wanted wanted, Solution& out) {
  if (!find_mode(lambda, response)) return false;
  factor_.invert(inverse_, wanted.leave_one_out ||
                               (wanted.slopes && design_.needs_inverse(wanted.setting_slopes)));
  if (!problem_.restricted) inverse_.values.setZero();
  Vector traces = precision_.traces(inverse_, kept_);
  out.rss = design_.loss(mode_, response);
  out.minimum = out.rss + precision_.squares(mode_);
  out.unpenalised = free_.sum();
  out.term_edf = -traces.tail(problem_.terms);
  out.edf = out.unpenalised + out.term_edf.sum();
  if (wanted.slopes) find_slopes(std::move(traces), response, wanted.setting_slopes, out);
  out.log_det = problem_.restricted
                    ? factor_.log_det() - precision_.log_det(kept_) + design_.log_det(mode_)
                    : 0;
  if (wanted.leave_one_out) out.held_out = leave_rows_out(response, out.rss);
  if (wanted.folds) out.held_out = leave_folds_out(response);
  if (wanted.fitted) out.fitted = design_.describe(mode_, response);
  return true;
}

// A hyperparameter moves the mode by H^-1 (pull - image), and with it the weights. The average
// information is d'Wd + pull' Q^-1 pull - (pull - image)' H^-1 (pull - image).
void Primal::find_slopes(Vector traces, Index response, bool settings, Solution& out) {
  const Index count = problem_.settings;
  const DesignSlopes data = design_.slopes(inverse_, mode_, response, settings);
  Matrix pulls = precision_.pulls(mode_);
  out.gains = product(view(pulls), view(mode_));
  out.gains.head(count) += data.gains;
  out.growth = data.growth;
  tilt_ = data.tilt;
  pulls.topRows(count) += data.pulls.transpose();
  const Matrix prior = precision_.whiten(pulls, mode_);

  Matrix moves(pulls.rows() + 1, pulls.cols());
  moves << pulls, data.tilt.transpose();
  moves.topRows(count) -= data.images.transpose();
  const Matrix white = factor_.whiten(moves);
  const Matrix products = product(view(white), view(white).t());
  out.traces = std::move(traces);
  out.traces += products.rightCols(1).topRows(pulls.rows());
  out.traces.head(count) += data.traces;
  out.curvature =
      product(view(prior), view(prior).t()) - products.topLeftCorner(pulls.rows(), pulls.rows());
  out.curvature.topLeftCorner(count, count) += data.curvature;
  follow_dispersion(dispersion_slopes_, out);
}

// A row that the unpenalised columns fit exactly says nothing about any setting.
double Primal::leave_rows_out(Index response, double loss) {
  RowDesign& design = *problem_.rows;
  if (judged_.size() == 0) {
    ArrowFactor plain;
    Arrow inverse;
    if (!plain.factor(design.gram(), free_)) return kInfinity;
    plain.invert(inverse);
    const Vector leverage = design.values(mode_, response, &inverse).leverage;
    judged_ = (1 - leverage.array() >= kLeverageRoom).cast<double>();
  }
  const Matrix root = layout_->nodes() == 0 ? design.maps().to_raw(factor_.root()) : Matrix();
  return leave_one_out(design.values(mode_, response, &inverse_, 0, &root), judged_,
                       design.rows().likelihood->is_quadratic(), loss);
}

double Primal::leave_folds_out(Index response) {
  // An unpenalised column may have no rows outside a fold. A ridge sets it to zero there. It is
  // kept well below any penalty, since a basis can stand in for the columns that it shrinks.
  constexpr double kMostRidge = 1e-11;
  constexpr double kRidgeShare = 1e-3;
  RowDesign& design = *problem_.rows;
  const Vector diagonal = design.gram().diagonal();
  double ridge = kMostRidge;
  for (Index j = 0; j < diagonal.size(); ++j) {
    if (precision_.ridge()[j] > 0)
      ridge = std::min(ridge, kRidgeShare * precision_.ridge()[j] / diagonal[j]);
  }
  const Vector right = design.right(response);
  ArrowFactor factor = factor_;
  double sum = 0;
  for (Index fold = 0; fold < problem_.folds; ++fold) {
    auto [rest, held] = design.fold_equations(fold, response);
    rest.values = design.gram().values - rest.values;
    const bool lacking = !dependent_places(rest, free_).empty();
    rest.add_diagonal(ridge * diagonal.cwiseProduct(free_));
    if (!factor.factor(hessian(std::move(rest)), kept_)) return kInfinity;
    const Vector beta = factor.solve(right - held);
    if (!lacking || !design.rows().likelihood->is_quadratic()) {
      sum += design.fold_loss(fold, beta, response);
      continue;
    }
    // A row that only the ridge predicts says nothing about any setting.
    Arrow inverse;
    factor.invert(inverse);
    const RowValues rows = design.values(beta, response, &inverse);
    for (Index i = 0; i < rows.score.size(); ++i) {
      if (design.rows().fold[i] != fold + 1 || rows.leverage[i] * std::sqrt(kMostRidge) > 1)
        continue;
      sum += rows.score[i] / rows.weight[i] * rows.score[i];
    }
  }
  return sum;
}

void follow_dispersion(const Vector& slopes, Solution& solution) {
  if (slopes.isZero(0)) return;
  const Index all = solution.traces.size();
  Matrix chain = Matrix::Identity(all, all);
  chain.topRightCorner(slopes.size(), all - slopes.size()).colwise() = -slopes;
  solution.traces = product(view(chain), view(solution.traces));
  solution.gains = product(view(chain), view(solution.gains));
  solution.curvature =
      product(view(chain), view(product(view(solution.curvature), view(chain).t())));
}

double leave_one_out(const RowValues& rows, const Vector& judged, bool quadratic, double loss) {
  double sum = quadratic ? 0 : loss;
  for (Index i = 0; i < judged.size(); ++i) {
    if (judged[i] == 0) continue;
    const double room = 1 - rows.leverage[i];
    if (room < kLeverageRoom) return kInfinity;
    sum +=
        rows.score[i] / rows.weight[i] * rows.score[i] * (1 / (room * room) - (quadratic ? 0 : 1));
  }
  return sum;
}

}  // namespace basisreg
