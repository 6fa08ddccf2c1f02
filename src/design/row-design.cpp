#include "design/row-design.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "linalg/cholesky.h"
#include "linalg/product.h"
#include "linalg/runtime.h"

namespace basisreg {
namespace {

// For each row: the error in a score that a search can bear, which is glm()'s tolerance; and the
// squared step, in standard errors, at which a mode is a result.
constexpr double kSearchError = 1e-8;
constexpr double kModeStep = 1e-11;

// While a search still moves the fit by a squared step of s standard errors, its scores differ by
// about s. They can then bear this share of s as error, for s up to the second number.
constexpr double kLeapError = 1e-3;
constexpr double kLongestLeap = 10;

// Newton's method takes no more steps than the first number. After the second number of halvings, a
// step is lost in rounding.
constexpr int kMostRounds = 200;
constexpr int kMostStepHalvings = 30;

// After so many steps out of a family's range, its weights become the expected ones. Only those
// hold a row back from the edge. A mode is at the edge if so many times its last step would pass
// it.
constexpr int kMostExits = 2;
constexpr double kEdgeReach = 100;

// The tilt moves the posterior mean from the mode. Below this square of that move in standard
// errors, its own changes move a lambda by less than a hundredth of that lambda's.
constexpr double kSlightTilt = 0.02;

// Sums of squares are found again from residuals where rounding may be this share of them.
constexpr double kSquaresError = 1e-11;

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

bool same_vector(const VectorIn& a, const VectorIn& b) { return a.size() == b.size() && a == b; }

}  // namespace

RowDesign::RowDesign(Rows rows, std::shared_ptr<const Graph> graph, double n, double weight,
                     Fetch fetch)
    : rows_(std::move(rows)),
      n_(n),
      weight_(weight),
      fetch_(std::move(fetch)),
      graph_(graph ? std::move(graph) : rows_.link_nodes({})),
      passes_(rows_) {}

Prepared RowDesign::build(const Shapes& shapes, const Vector& least) {
  for (RowBlock& block : rows_.blocks) {
    if (!block.prior) continue;
    const bool fresh = block.request.resolution == 0;
    if (!fresh && block.settings == 0 && !block.prior->has_covariance()) continue;
    const double resolution = block.penalty.term < 0 ? 1 : least[block.penalty.term] / weight_;
    if (!renew_request(shapes, block.first_setting, block.settings, resolution, block.request))
      continue;
    // New columns start where the old ones left the rows.
    if (built_ && !rows_.likelihood->is_quadratic()) {
      now_.pass.response = 0;
      passes_.start = passes_.values(now_.pass).eta;
    }
    built_ = false;
    now_.sums = {};
    const Built built = block.prior->build(block.request, block.basis);
    if (built == Built::kDone) continue;
    block.request = {};
    return {built, block.penalty.term};
  }
  bool mapped = built_;
  for (RowBlock& block : rows_.blocks) {
    const Settable& loadings = block.penalty.loadings;
    if (loadings.held.size() == 0) continue;
    const Matrix mixing = mixing_matrix(loadings.at(shapes.settings), block.unmixed.cols());
    const Matrix map = product(view(block.unmixed), view(mixing));
    mapped = mapped && map == block.map;
    block.map = map;
  }
  if (!mapped) gram_ = {};
  if (built_) return {};

  const std::shared_ptr<const Layout> raw = rows_.lay_out(graph_);
  passes_.reset(raw);
  maps_ = Maps(rows_, raw);
  penalties_.clear();
  for (const RowBlock& block : rows_.blocks) penalties_.push_back(block.penalty);
  slopes_.reset();
  built_ = true;
  if (now_.sums.gram.values.size() == raw->offsets.back() && now_.sums.loss.size() > 0) {
    now_.sums.gram.layout = raw;
    return {};
  }
  now_.sums = {};
  placed_ = placed_ && now_.pass.point.rows() == raw->size();
  if (placed_) return {};
  now_.pass.point = Matrix::Zero(raw->size(), rows_.responses);
  now_.pass.share = rows_.likelihood->is_quadratic() ? 0 : 1;
  return {};
}

Prepared RowDesign::prepare(const Shapes& shapes, const Vector& least) {
  const Prepared prepared = build(shapes, least);
  if (prepared.built != Built::kDone) return prepared;
  settings_ = shapes.settings;
  const Index count = rows_.likelihood->shapes();
  const bool shaped = now_.sums.loss.size() > 0 &&
                      same_vector(now_.pass.settings.tail(count), settings_.tail(count));
  now_.pass.settings = settings_;
  if (!shaped || (expected_ && !now_.pass.expected)) {
    Pass pass = now_.pass;
    pass.expected = expected_ || now_.edged || pass.share == 1;
    pass.constant = true;
    adopt(pass, expand(pass));
  }
  if (!gram_.layout) gram_ = maps_.from_raw(now_.sums.gram);
  return prepared;
}

Expansion RowDesign::expand(const Pass& pass) {
  poll();
  Expansion out = passes_.read_expansion(sum(pass));
  // What is fetched always has its constant.
  if (!pass.constant && !fetch_) out.constant = now_.sums.constant;
  return out;
}

void RowDesign::adopt(Pass pass, Expansion sums) {
  now_.pass = std::move(pass);
  now_.pass.constant = false;
  now_.pass.nodes = {};
  now_.sums = std::move(sums);
  gram_ = maps_.from_raw(now_.sums.gram);
  sloped_ = false;
}

Pass RowDesign::pass_at(Pass::Kind kind, const Vector& beta, Index response) const {
  Pass pass = now_.pass;
  pass.kind = kind;
  pass.point.col(response) = maps_.to_raw(beta);
  pass.share = 0;
  pass.response = response;
  return pass;
}

Vector RowDesign::right(const Expansion& sums, Index response) const {
  return maps_.from_raw(sums.score.col(response) + sums.gram.times(now_.pass.point.col(response)));
}

double RowDesign::loss(const Vector& beta, Index response) {
  const Expansion& sums = now_.sums;
  const Vector step = maps_.to_raw(beta) - now_.pass.point.col(response);
  const double loss =
      sums.loss[response] + step.dot(sums.gram.times(step) - 2 * sums.score.col(response));
  return rows_.likelihood->is_quadratic() ? std::max(loss, 0.0) : loss + sums.constant;
}

double RowDesign::log_det(const Vector& beta) const {
  if (rows_.likelihood->is_quadratic()) return now_.sums.constant;
  return slopes_ ? slopes_->tilt.dot(maps_.to_raw(beta).col(0) - now_.pass.point.col(0)) : 0;
}

// The first block holds the plain columns. Under a family, this is of the first working response.
double RowDesign::total(Index response) const {
  if (totals_.size() > 0) return totals_[response];
  const Expansion& sums = now_.sums;
  const Index count = rows_.blocks[0].size();
  Matrix lower = sums.gram.corner().topLeftCorner(count, count);
  lower.diagonal().array() = lower.diagonal().array() * (1 + kSquaresError) +
                             (lower.diagonal().array() == 0).cast<double>();
  const bool regular = cholesky(lower);
  totals_.resize(rows_.responses);
  for (Index r = 0; r < rows_.responses; ++r) {
    const Vector image = sums.gram.times(now_.pass.point.col(r));
    Matrix explained = (sums.score.col(r) + image).head(count).transpose();
    if (regular) solve_right(view(lower).t(), explained);
    const double residual = rows_.likelihood->is_quadratic() ? sums.loss[r] : n_;
    const double all = residual + now_.pass.point.col(r).dot(2 * sums.score.col(r) + image);
    totals_[r] =
        std::max(all - (regular ? explained.squaredNorm() : 0), kSquaresError * std::abs(all));
  }
  return totals_[response];
}

double RowDesign::log_dispersion(Vector& slopes) const {
  const Index first = settings_.size() - rows_.likelihood->shapes();
  return rows_.likelihood->log_dispersion(settings_.data() + first, slopes.data() + first);
}

RawSlopes RowDesign::raw_slopes(const Arrow& inverse, const Vector& beta, Index response,
                                bool moving) {
  Pass pass = pass_at(moving ? Pass::Kind::kDifferentiate : Pass::Kind::kTilt, beta, response);
  pass.covariance = maps_.to_raw(inverse).values;
  return passes_.read_slopes(sum(pass), settings_.size());
}

bool RowDesign::moves(bool settings) const {
  const auto open = [](const RowBlock& block) { return block.settings > 0; };
  return settings && (rows_.likelihood->shapes() > 0 ||
                      std::any_of(rows_.blocks.begin(), rows_.blocks.end(), open));
}

bool RowDesign::needs_inverse(bool settings) const {
  return moves(settings) || !(placed_ || rows_.likelihood->is_quadratic());
}

DesignSlopes RowDesign::slopes(const Arrow& inverse, const Vector& beta, Index response,
                               bool settings) {
  if (!needs_inverse(settings)) return {settings_.size(), beta.size()};
  // The last tilt serves while the fit has hardly moved, or if the data make it slight.
  const bool moving = moves(settings);
  const auto slight = [&] {
    const Vector tilt = maps_.from_raw(slopes_->tilt);
    return !precise_ && inverse.layout->nodes() == 0 && tilt.dot(inverse.times(tilt)) < kSlightTilt;
  };
  if (moving || !slopes_ || !(sloped_ || slight()))
    slopes_ = raw_slopes(inverse, beta, response, moving);
  sloped_ = true;
  DesignSlopes out = static_cast<const DesignSlopes&>(*slopes_);
  out.pulls = maps_.from_raw(out.pulls);
  out.images = maps_.from_raw(out.images);
  out.tilt = maps_.from_raw(out.tilt);
  // Lambda, and so a term's size, is measured against the dispersion.
  Vector unused = out.growth;
  out.growth *= std::exp(log_dispersion(unused));
  return out;
}

RowValues RowDesign::values(const Vector& beta, Index response, const Arrow* inverse, Index terms,
                            const Matrix* root) {
  Pass pass = pass_at(Pass::Kind::kRecentre, beta, response);
  pass.expected = true;
  if (inverse != nullptr) pass.covariance = maps_.to_raw(*inverse).values;
  return passes_.values(pass, terms, root);
}

Description RowDesign::describe(const Vector& beta, Index response) {
  Index terms = 0;
  for (const Penalty& penalty : penalties_) terms = std::max(terms, penalty.term + 1);
  RowValues found = values(beta, response, nullptr, terms);
  const Vector spread = product(view(Matrix(found.curves.cwiseAbs2())).t(), view(found.weight));
  return {found.score.cwiseQuotient(found.weight), found.weight, std::move(found.curves), spread};
}

std::pair<Arrow, Vector> RowDesign::fold_equations(Index fold, Index response) {
  Pass pass = now_.pass;
  pass.fold = fold;
  const Expansion sums = expand(pass);
  return {maps_.from_raw(sums.gram), right(sums, response)};
}

double RowDesign::fold_loss(Index fold, const Vector& beta, Index response) {
  Pass pass = pass_at(Pass::Kind::kRecentre, beta, response);
  pass.fold = fold;
  return expand(pass).loss[response];
}

// A sum of squares holds everywhere, but loses digits far from where it was summed.
Renewal RowDesign::recentre(const Vector& beta, const Vector& step, Index response) {
  const double reach = step.cwiseAbs().dot(now_.sums.gram.diagonal().cwiseAbs().cwiseSqrt());
  const double error = kEpsilon * (reach * reach + now_.sums.loss[response]);
  const bool moving = holding_ && !placed_ && rounds_ == 0;
  if (!moving && (rounds_ > (precise_ ? 1 : 0) || error <= kSquaresError * loss(beta, response)))
    return Renewal::kNothing;
  const Pass pass = pass_at(Pass::Kind::kRecentre, beta, response);
  const Expansion sums = expand(pass);
  now_.pass.point = pass.point;
  now_.sums.score.col(response) = sums.score.col(response);
  now_.sums.loss[response] = sums.loss[response];
  return Renewal::kRight;
}

// `moved` is the weighted sum of the squared steps in the predictors. The expansion's error is of
// the third order in the loss, and of the second in the log determinant.
bool RowDesign::holds(double moved) const {
  if (moved < (precise_ ? kModeStep : kSearchError) * n_) return true;
  // A predictor that has a least weight is free of units, and moves the log weights about as fast.
  const bool guessed = rounds_ > 0 && rows_.least_weight > 0;
  // The rate is that of the first predictor, which says too little of a spread or of extra zeros.
  if (precise_ || !(slopes_ || guessed) || rows_.predictors() == 2) return false;
  const double rate = slopes_ && slopes_->rate > 0 ? slopes_->rate : now_.sums.weight;
  const double change = std::sqrt(moved * rate) / now_.sums.weight;
  return change * (moved + static_cast<double>(gram_.layout->size()) * change) <
         std::max(kSearchError * n_, kLeapError * std::min(leap_, kLongestLeap));
}

Renewal RowDesign::renew(const Vector& beta, Index response) {
  const Vector step = maps_.to_raw(beta) - now_.pass.point.col(response);
  const auto finish = [&](Renewal renewal) {
    converged_ = rounds_ < kMostRounds;
    rounds_ = renewal == Renewal::kNothing ? 0 : rounds_ + 1;
    if (rounds_ == 0) exits_ = 0;
    cleared_ = cleared_ && rounds_ > 0;
    placed_ = placed_ || (holding_ && rounds_ == 0);
    return renewal;
  };
  if (rows_.likelihood->is_quadratic()) return finish(recentre(beta, step, response));

  const bool started = now_.pass.share == 0;
  const double moved = std::abs(step.dot(now_.sums.gram.times(step)));
  const double gained = step.dot(now_.sums.score.col(0));
  if (placed_ || rounds_ == kMostRounds) return finish(Renewal::kNothing);
  if (rounds_ == 0) leap_ = started && slopes_ ? moved : 0;
  if (started && holds(moved)) {
    // Weights that only stood in for the observed ones get one more turn. So do those that held
    // rows back from an edge, if the mode lies clear of it.
    const bool cleared = now_.edged && !cleared_ && !is_bounded(beta);
    if (cleared) now_.edged = false;
    cleared_ = cleared_ || cleared;
    const bool standing =
        now_.pass.expected && !expected_ && !now_.edged && (rounds_ == 0 || cleared);
    if (!standing) return finish(Renewal::kNothing);
  }

  Pass pass = now_.pass;
  double share = 1;
  for (int halving = 0; halving < kMostStepHalvings; ++halving, share /= 2) {
    pass.point = now_.pass.point + share * step;
    pass.share = now_.pass.share * (1 - share);
    pass.expected = expected_ || now_.edged;
    Expansion sums = expand(pass);
    // A step descends if the loss bent at most twice as much as its expansion, whatever the prior.
    const double before = now_.sums.loss[0];
    const double allowed =
        before + 2 * share * (moved - gained) + std::sqrt(kEpsilon) * (std::abs(before) + n_);
    if (std::isfinite(sums.loss[0]) && (!started || sums.loss[0] <= allowed)) {
      adopt(pass, std::move(sums));
      return finish(Renewal::kGram);
    }
    if (!started && start_level()) return finish(Renewal::kGram);
    if (halving == 0 && std::isnan(sums.loss[0]) && ++exits_ >= kMostExits) now_.edged = true;
  }
  return finish(Renewal::kNothing);
}

// Short steps from a start that no coefficients give may never leave it. A constant is no such
// start.
bool RowDesign::start_level() {
  if (!rows_.level) return false;
  const Matrix& turn = rows_.blocks[0].turn;
  Pass pass = now_.pass;
  pass.point.setZero();
  pass.point(0, 0) = *rows_.level / (turn.size() > 0 ? turn(0, 0) : 1);
  pass.share = 0;
  pass.expected = true;
  Expansion sums = expand(pass);
  if (!std::isfinite(sums.loss[0])) return false;
  adopt(pass, std::move(sums));
  return true;
}

bool RowDesign::fall_back() {
  if (rows_.likelihood->is_quadratic() || now_.pass.expected) return false;
  Pass pass = now_.pass;
  pass.expected = true;
  adopt(pass, expand(pass));
  rounds_ = std::max(rounds_, 1);
  return true;
}

bool RowDesign::move_to(const Vector& beta) {
  Pass pass = pass_at(Pass::Kind::kExpand, beta, 0);
  pass.expected = expected_ || now_.edged;
  Expansion sums = expand(pass);
  if (!std::isfinite(sums.loss[0])) return false;
  adopt(pass, std::move(sums));
  return true;
}

bool RowDesign::is_bounded(const Vector& beta) {
  if (!now_.edged) return false;
  Pass pass = pass_at(Pass::Kind::kRecentre, beta, 0);
  pass.point += kEdgeReach * (pass.point - now_.pass.point);
  return std::isnan(expand(pass).loss[0]);
}

bool renew_request(const Shapes& shapes, Index first, Index count, double resolution,
                   Request& last) {
  // What a prior dropped stays negligible until lambda has fallen by about this factor.
  constexpr double kResolutionRoom = 30;
  const Index anchors = shapes.anchor.size() > 0 ? count : 0;
  const Request request{shapes.settings.segment(first, count),
                        shapes.anchor.segment(anchors > 0 ? first : 0, anchors), resolution};
  const bool serves = last.resolution > 0 && last.settings == request.settings &&
                      same_vector(last.anchor, request.anchor) &&
                      last.resolution < kResolutionRoom * resolution;
  if (!serves) last = request;
  return !serves;
}

}  // namespace basisreg
