#include "design/passes.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/runtime.h"

namespace basisreg {
namespace {

// The runs are kept from one pass to the next while they hold no more numbers than the first. Fresh
// memory costs more than making them, so that begins only after so many passes.
constexpr double kKeptNumbers = 2e6;
constexpr int kUnkeptPasses = 2;

// About what a family's loss and its derivatives cost at one row.
constexpr double kFamilyFlops = 60;

// A weight is faint below this many times the least.
constexpr double kFaint = 1e8;

// A predictor is unbounded where its standard error, as one of the log weight, is above the first
// number and the second times its own size (Hauck and Donner, JASA 72, 1977).
constexpr double kUnboundedError = 10;
constexpr double kUnboundedRatio = 2;

// Takes the parts of a vector of sums in turn.
template <typename Number>
class Cursor {
 public:
  using Part = Eigen::Map<std::conditional_t<std::is_const_v<Number>, const Matrix, Matrix>>;
  explicit Cursor(Number* start) : next_(start) {}
  Part take(Index rows, Index cols = 1) {
    return {std::exchange(next_, next_ + rows * cols), rows, cols};
  }
  Number& number() { return *next_++; }

 private:
  Number* next_;
};

// A function has no information if the rows share all but this much of it, which is rounding.
constexpr double kCancelled = 1e-12;

// Calls visit(entry, i, j, paired) for each entry of an arrow whose nodes are all linked. One is
// `paired` if the arrow holds its transpose too.
template <typename Visit>
void for_entries(const Layout& layout, const Visit& visit) {
  const Index global = layout.global;
  for (Index m = 0; m < global * global; ++m) visit(m, m % global, m / global, true);
  for (Index node = 0; node < layout.nodes(); ++node) {
    for (Index j = 0; j < layout.size(node); ++j) {
      const Index column = layout.offsets[node] + j * layout.heights[node];
      for (Index i = 0; i < global; ++i) visit(column + i, i, layout.first[node] + j, false);
      for (Index other = node; other < layout.nodes(); ++other) {
        const Index start = column + layout.row(node, other);
        for (Index i = 0; i < layout.size(other); ++i)
          visit(start + i, layout.first[other] + i, layout.first[node] + j, other == node);
      }
    }
  }
}

// For each row, its weights times its values in each predictor.
Matrix weigh_predictors(const Matrix& weights, const MatrixIn& values) {
  Matrix out = Matrix::Zero(values.rows(), values.cols());
  for (Index m = 0; m < weights.cols(); ++m) {
    out.col(m % values.cols()) += weights.col(m).cwiseProduct(values.col(m / values.cols()));
  }
  return out;
}

}  // namespace

void Passes::reset(std::shared_ptr<const Layout> layout) {
  layout_ = std::move(layout);
  double width = 0;
  for (const RowBlock& block : rows_.blocks) {
    width += block.prior             ? static_cast<double>(block.basis.pieces[0].columns.size())
             : block.cells.count > 0 ? static_cast<double>(kOrder)
             : block.splines.empty() ? static_cast<double>(block.inputs)
                                     : std::pow(4, block.inputs);
  }
  width *= static_cast<double>(rows_.lags());
  row_flops_ = width * (4 + width / 4) + (rows_.likelihood->is_quadratic() ? 10 : kFamilyFlops);
  made_ = 0;
  coupled_ = {};
  kept_.clear();
  kept_.resize(width * static_cast<double>(rows_.n) < kKeptNumbers ? rows_.count_runs() : 0);
}

Run Passes::load(Index run, const RowBlock* only, const std::vector<Matrix>* values) const {
  Run out(rows_, *layout_, run);
  for (const RowBlock& block : rows_.blocks) {
    if (only == nullptr || only == &block) out.add(block, values);
  }
  return out;
}

// Stripes of runs fill sums of their own, which are added in order.
template <typename Add>
Vector Passes::sum_runs(const Pass& pass, Index size, const Add& add) {
  const double flops =
      (row_flops_ + kFamilyFlops * static_cast<double>(pass.nodes.offsets.rows())) *
      static_cast<double>(rows_.n);
  // A stripe must be worth the zeroing and adding of its sums.
  const double worth = flops / std::max(4e6, 10 * static_cast<double>(size));
  const bool split = worth >= 1 && rows_.likelihood->is_threaded();
  const Index stripes = split ? 2 * static_cast<Index>(std::clamp(worth / 16, 1.0, 8.0)) : 1;
  const bool keeping = ++made_ > kUnkeptPasses && !kept_.empty();
  const bool arrows = pass.kind != Pass::Kind::kRecentre || pass.covariance.size() > 0;
  at_zero_ = pass.point.isZero(0);
  Matrix sums(size, stripes);
  const auto fill = [&](Index stripe) {
    sums.col(stripe).setZero();
    const Index runs = rows_.count_runs();
    for (Index run = runs * stripe / stripes; run < runs * (stripe + 1) / stripes; ++run) {
      const bool other =
          pass.fold >= 0 &&
          rows_.fold[rows_.runs.order[rows_.runs.starts[run * rows_.lags()]]] != pass.fold + 1;
      if (other) continue;
      std::optional<Run> fresh;
      std::optional<Run>& own = keeping ? kept_[run] : fresh;
      if (!own) {
        own = load(run);
        if (keeping || arrows) own->finish();
      }
      add(run, *own, sums.col(stripe).data());
    }
  };
  if (split) {
    parallel_for(stripes, flops / static_cast<double>(stripes), fill);
  } else {
    fill(0);
  }
  for (Index stripe = 1; stripe < stripes; ++stripe) sums.col(0) += sums.col(stripe);
  return sums.col(0);
}

Batch Passes::batch(const Visited& at, const Pass& pass, Index response) const {
  const double* shapes = pass.settings.data() + pass.settings.size() - rows_.likelihood->shapes();
  return {at.run.size(), at.run.rows().data(), at.eta.data(), shapes, response};
}

Passes::Visited Passes::predict(const Run& run, const Pass& pass, Index response) const {
  const Index count = rows_.likelihood->predictors();
  Visited at{run,
             {},
             at_zero_ ? Matrix::Zero(run.size(), count) : run.times(pass.point.col(response)),
             Matrix(run.size(), count),
             Matrix(run.size(), count * count),
             0};
  if (pass.share > 0) {
    at.started = pass.share * select_rows(start, run.rows());
    at.eta += at.started;
  }
  for (Index i = 0; rows_.offset != nullptr && i < run.size(); ++i)
    at.eta(i, 0) += rows_.offset[run.rows()[i]];
  for (Index i = 0; rows_.spread_offset != nullptr && i < run.size(); ++i)
    at.eta(i, 1) += rows_.spread_offset[run.rows()[i]];
  return at;
}

template <typename Add>
void Passes::for_nodes(const Visited& centre, const Pass& pass, const Add& add) const {
  const RowBlock& block = rows_.blocks[pass.nodes.block];
  const Indices& rows = centre.run.rows();
  Vector column = Vector::Ones(centre.run.size());
  Indices levels(rows.size());
  for (Index i = 0; i < column.size(); ++i) {
    levels[i] = rows_.groups[block.group].level[rows[i]] - 1;
    if (block.x != nullptr) column[i] = block.x[rows[i]];
    if (block.multiplier != nullptr) column[i] *= block.multiplier[rows[i]];
  }
  Visited at = centre;
  Vector losses(column.size());
  Batch moved = batch(at, pass, 0);
  moved.losses = losses.data();
  for (Index k = 0; k < pass.nodes.offsets.rows(); ++k) {
    for (Index i = 0; i < column.size(); ++i)
      at.eta(i, 0) = centre.eta(i, 0) + column[i] * pass.nodes.offsets(k, levels[i]);
    losses.setConstant(kInfinity);
    rows_.likelihood->expand(moved, pass.expected, at.score.data(), at.weights.data());
    add(k, levels, at, losses);
  }
}

void Passes::average_nodes(const Pass& pass, Visited& at) const {
  at.score.setZero();
  at.weights.setZero();
  for_nodes(at, pass,
            [&](Index k, const Indices& levels, const Visited& moved, const Vector& /*losses*/) {
              const auto add = [&](const Matrix& from, Matrix& to) {
                for (Index j = 0; j < to.cols(); ++j) {
                  for (Index i = 0; i < to.rows(); ++i) {
                    const double chance = pass.nodes.chances(k, levels[i]);
                    if (chance > 0) to(i, j) += chance * from(i, j);
                  }
                }
              };
              add(moved.score, at.score);
              add(moved.weights, at.weights);
            });
}

Vector Passes::sum_nodes(const Pass& pass) {
  const Index count = pass.nodes.offsets.rows();
  return sum_runs(
      pass, pass.nodes.offsets.size(), [&](Index /*number*/, const Run& run, double* sums) {
        for_nodes(predict(run, pass, 0), pass,
                  [&](Index k, const Indices& levels, const Visited& /*at*/, const Vector& losses) {
                    for (Index i = 0; i < losses.size(); ++i)
                      sums[k + count * levels[i]] += losses[i];
                  });
      });
}

Passes::Visited Passes::visit(const Run& run, const Pass& pass, Index response) const {
  Visited at = predict(run, pass, response);
  if (pass.nodes.chances.size() > 0) {
    average_nodes(pass, at);
  } else {
    at.loss = rows_.likelihood->expand(batch(at, pass, response), pass.expected, at.score.data(),
                                       at.weights.data());
  }
  // Which columns depend on others is judged at a start, so no weight is faint there.
  for (Index k = 0; rows_.least_weight > 0 && k < at.eta.cols(); ++k) {
    at.weights.col(k * (at.eta.cols() + 1)).array() +=
        rows_.least_weight * (pass.share == 1 ? kFaint : 1);
  }
  return at;
}

void Passes::add_expansion(const Run& run, const Pass& pass, double* sums) const {
  const bool whole = pass.kind == Pass::Kind::kExpand;
  Cursor<double> out(sums);
  auto score = out.take(layout_->size(), rows_.responses);
  auto loss = out.take(rows_.responses);
  for (Index r = 0; r < rows_.responses; ++r) {
    if (!whole && r != pass.response) continue;
    Visited at = visit(run, pass, r);
    loss(r) += at.loss;
    if (pass.share > 0) {
      // No coefficients give the start, so the expansion is carried back to where they are.
      const Matrix back = weigh_predictors(at.weights, at.started);
      loss(r) += at.started.cwiseProduct(2 * at.score + back).sum();
      at.score += back;
    }
    run.add_transposed(at.score, score.col(r).data());
    if (!whole || r > 0) continue;
    out.number() += pass.constant ? rows_.likelihood->constant(batch(at, pass, r)) : 0;
    out.number() += at.weights.col(0).sum();
    const double faint = kFaint * rows_.least_weight;
    const auto sizes = at.weights.col(0).array().abs();
    out.number() += sizes.minCoeff() < faint ? static_cast<double>((sizes < faint).count()) : 0;
    run.add_gram(at.weights, out.take(layout_->offsets.back()).data());
  }
}

Expansion Passes::read_expansion(const Vector& sums) const {
  Cursor<const double> in(sums.data());
  Expansion out;
  out.score = in.take(layout_->size(), rows_.responses);
  out.loss = in.take(rows_.responses);
  if (sums.size() == out.score.size() + out.loss.size()) return out;
  out.constant = in.number();
  out.weight = in.number();
  out.faint = in.number();
  out.gram.layout = layout_;
  out.gram.values = in.take(layout_->offsets.back());
  out.gram.symmetrise();
  return out;
}

void Passes::add_slopes(Index run, const Visited& at, const Pass& pass,
                        const std::vector<Moving>& moving, double* sums) const {
  const Likelihood& likelihood = *rows_.likelihood;
  const Index count = likelihood.predictors();
  const Index shapes = likelihood.shapes();
  const Index settings = pass.settings.size();
  const Index first_shape = settings - shapes;
  Cursor<double> out(sums);
  auto traces = out.take(settings);
  auto gains = out.take(settings);
  auto growth = out.take(settings);
  auto pulls = out.take(layout_->size(), settings);
  auto images = out.take(layout_->size(), settings);
  auto curvature = out.take(settings, settings);

  const double* covariance = pass.covariance.data();
  const std::vector<Matrix> sheets = at.run.sheet_images(covariance);
  Matrix tilt = Matrix::Zero(at.run.size(), count);
  Matrix mixed(at.run.size(), count * shapes);
  if (shapes > 0 || !likelihood.is_quadratic()) {
    const Matrix variance = at.run.covariances(at.run, sheets, covariance);
    Matrix own = Matrix::Zero(shapes, shapes);
    likelihood.differentiate(batch(at, pass, pass.response), variance.data(),
                             {tilt.data(), mixed.data(), gains.data() + first_shape,
                              traces.data() + first_shape, own.data()});
    curvature.bottomRightCorner(shapes, shapes) += own;
    if (!likelihood.is_quadratic()) {
      at.run.add_transposed(tilt, out.take(layout_->size()).data());
      double rate = 0;
      double unbounded = 0;
      for (Index i = 0; i < tilt.rows(); ++i) {
        const double weight = std::abs(at.weights(i, 0));
        const double size = variance(i, 0) * variance(i, 0) * weight;
        if (size > 0) rate += tilt(i, 0) * tilt(i, 0) / size;
        if (weight >= kFaint * rows_.least_weight) continue;
        const double bound = std::max(kUnboundedRatio * std::abs(at.eta(i, 0)), kUnboundedError);
        unbounded += variance(i, 0) > bound * bound ? 1 : 0;
      }
      out.number() += rate;
      out.number() += unbounded;
    }
  }
  for (Index s = 0; s < shapes; ++s) {
    at.run.add_transposed(mixed.middleCols(s * count, count), images.col(first_shape + s).data());
  }

  std::vector<Matrix> moves;
  for (const Moving& one : moving) {
    const Index j = one.setting;
    Run slope = load(run, one.block, &one.pieces);
    slope.finish();
    const Matrix& moved = moves.emplace_back(slope.times(pass.point.col(pass.response)));
    const Matrix image = weigh_predictors(at.weights, moved);
    traces(j) += 2 * slope.covariances(at.run, sheets, covariance).cwiseProduct(at.weights).sum() +
                 tilt.cwiseProduct(moved).sum();
    gains(j) += 2 * at.score.cwiseProduct(moved).sum();
    // A smooth function is much the same at a serial row and at the one before.
    const Index own = one.block->predictor;
    const Vector weights = rows_.lags() > 1 ? Vector(at.weights.rowwise().sum())
                                            : Vector(at.weights.col(own * (count + 1)));
    Run unmoved = load(run, one.block);
    unmoved.finish();
    growth(j) += 2 * slope.inner_product(unmoved, own, weights);
    slope.add_transposed(at.score, pulls.col(j).data());
    at.run.add_transposed(image, images.col(j).data());
    for (std::size_t k = 0; k < moves.size(); ++k) {
      const Index other = moving[k].setting;
      curvature(j, other) = curvature(other, j) += image.cwiseProduct(moves[k]).sum();
    }
    for (Index s = 0; s < shapes; ++s) {
      curvature(j, first_shape + s) = curvature(first_shape + s, j) +=
          mixed.middleCols(s * count, count).cwiseProduct(moved).sum();
    }
  }
}

RawSlopes Passes::read_slopes(const Vector& sums, Index settings) const {
  Cursor<const double> in(sums.data());
  RawSlopes out(0, 0);
  out.traces = in.take(settings);
  out.gains = in.take(settings);
  out.growth = in.take(settings);
  out.pulls = in.take(layout_->size(), settings);
  out.images = in.take(layout_->size(), settings);
  out.curvature = in.take(settings, settings);
  out.tilt = in.take(layout_->size());
  out.rate = in.number();
  out.unbounded = in.number();
  return out;
}

void Passes::couple(const Pass& pass, Coupling& coupling) {
  Vector eta(rows_.n);
  sum_runs(pass, 0, [&](Index /*number*/, const Run& run, double* /*sums*/) {
    const Visited at = predict(run, pass, 0);
    for (Index i = 0; i < run.size(); ++i) eta[run.rows()[i]] = at.eta(i, 0);
  });
  coupling.place(eta);
  if (pass.kind == Pass::Kind::kRecentre) return;
  for (Index run = coupled_.size > 0 ? rows_.count_runs() : 0; run < rows_.count_runs();) {
    const Index width = load(run++).write(coupled_);
    if (width <= coupled_.width) continue;
    coupled_ = {0, width, std::vector<SparseRows::Entry>(width * rows_.n)};
    run = 0;
  }
  coupled_.size = layout_->size();
  if (pass.kind == Pass::Kind::kExpand) return;
  Matrix covariance(coupled_.size, coupled_.size);
  for_entries(*layout_, [&](Index entry, Index i, Index j, bool /*paired*/) {
    covariance(i, j) = covariance(j, i) = pass.covariance[entry];
  });
  coupling.vary(coupled_, covariance);
}

void Passes::take_shared(const Coupling& coupling, double* gram) const {
  const Matrix shared = coupling.shared(coupled_);
  std::vector<bool> idle(shared.rows(), false);
  for_entries(*layout_, [&](Index entry, Index i, Index j, bool paired) {
    gram[entry] -= paired ? shared(i, j) / 2 : shared(i, j);
    if (i == j) idle[i] = gram[entry] < kCancelled * shared(i, i);
  });
  for_entries(*layout_, [&](Index entry, Index i, Index j, bool /*paired*/) {
    if (idle[i] || idle[j]) gram[entry] = 0;
  });
}

Vector Passes::sum(const Pass& pass) {
  if (pass.kind == Pass::Kind::kNodes) return sum_nodes(pass);
  const Index size = layout_->size();
  Coupling* coupling = rows_.likelihood->coupling();
  if (coupling != nullptr) couple(pass, *coupling);
  if (pass.kind < Pass::Kind::kTilt) {
    const Index more = pass.kind == Pass::Kind::kExpand ? 3 + layout_->offsets.back() : 0;
    Vector found = sum_runs(
        pass, (size + 1) * rows_.responses + more,
        [&](Index /*number*/, const Run& run, double* sums) { add_expansion(run, pass, sums); });
    if (coupling != nullptr && more > 0)
      take_shared(*coupling, found.tail(layout_->offsets.back()).data());
    return found;
  }
  std::vector<Moving> moving;
  for (RowBlock& block : rows_.blocks) {
    for (Index j = 0; pass.kind == Pass::Kind::kDifferentiate && j < block.settings; ++j) {
      moving.push_back(
          {&block, block.first_setting + j, block.prior->differentiate(j, block.basis)});
    }
  }
  const Index settings = pass.settings.size();
  return sum_runs(pass, settings * (3 + 2 * size + settings) + size + 2,
                  [&](Index number, const Run& run, double* sums) {
                    add_slopes(number, visit(run, pass, pass.response), pass, moving, sums);
                  });
}

RowValues Passes::values(const Pass& pass, Index terms, const Matrix* root) {
  const Index n = rows_.n;
  RowValues out{Matrix(n, rows_.likelihood->is_quadratic() ? 0 : rows_.predictors()), Vector(n),
                Vector(n), Vector(pass.covariance.size() > 0 ? n : 0), Matrix::Zero(n, terms)};
  if (Coupling* coupling = rows_.likelihood->coupling()) {
    Pass placing = pass;
    placing.kind = Pass::Kind::kRecentre;
    couple(placing, *coupling);
  }
  sum_runs(pass, 0, [&](Index number, const Run& run, double* /*sums*/) {
    const Visited at = visit(run, pass, pass.response);
    const auto scatter = [&](const auto& values, double* to) {
      for (Index i = 0; i < run.size(); ++i) to[run.rows()[i]] = values[i];
    };
    for (Index k = 0; k < out.eta.cols(); ++k) scatter(at.eta.col(k), &out.eta(0, k));
    scatter(at.score.col(0), out.score.data());
    scatter(at.weights.col(0), out.weight.data());
    if (out.leverage.size() > 0) {
      const double* covariance = pass.covariance.data();
      const Matrix variance = root != nullptr && run.is_sheet()
                                  ? run.root_variances(*root)
                                  : run.covariances(run, run.sheet_images(covariance), covariance);
      scatter(Vector(variance.cwiseProduct(at.weights).rowwise().sum()), out.leverage.data());
    }
    for (const RowBlock& block : rows_.blocks) {
      if (terms == 0 || block.penalty.term < 0) continue;
      const Matrix own = load(number, &block).times(pass.point.col(pass.response));
      const Vector seen = weigh_predictors(at.weights, own).col(0).cwiseQuotient(at.weights.col(0));
      scatter(seen, &out.curves(0, block.penalty.term));
    }
  });
  if (rows_.offset != nullptr) out.eta.col(0) -= Eigen::Map<const Vector>(rows_.offset, n);
  return out;
}

}  // namespace basisreg
