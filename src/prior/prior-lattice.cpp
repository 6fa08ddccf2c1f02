// The lecture's Gaussian basis, computed only near each run of nodes.
//
// The exact basis has centres one width apart, from two widths below the range. The relaxed one
// spreads a fixed number of centres from two widths below to two above, scaled to keep the prior
// variance. They are the same where the width divides the range and the counts agree.
//
// With no settings the inputs are in widths, and the columns are those of a fit: the whole grid, to
// rounding.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "linalg/simd.h"
#include "prior/prior.h"

namespace basisreg {
namespace {

constexpr double kMargin = 2;       // In widths, beyond each end of the range.
constexpr double kStoredReach = 9;  // A fit keeps the centres within this many widths of data.

// Leaving out a whole function whose squares sum to this share of lambda moves the score by less.
constexpr double kFaintColumn = 1e-3;

// What a fit's own columns leave out of each value.
constexpr double kRoundedValue = 1e-12;

// One input's centres, in widths: centre k is at k * spacing - kMargin.
struct Grid {
  double width;
  double spacing;
  double drift;  // The derivative of the spacing in the log width.
  Index count;
};

Grid make_grid(double span, const Request& request, Index j) {
  const double width = request.settings.size() > 0 ? std::exp(request.settings[j]) : 1;
  const double cover = span / width;
  if (request.anchor.size() == 0) {
    return {width, 1, 0, static_cast<Index>(std::floor(cover + 1e-10) + 2 * kMargin + 1)};
  }
  const double gaps = std::ceil(span / std::exp(request.anchor[j]) - 1e-6) + 2 * kMargin;
  return {width, (cover + 2 * kMargin) / gaps, -cover / gaps, static_cast<Index>(gaps) + 1};
}

// The centres within `reach` widths of any of some sorted values.
Indices centres_near(const double* sorted, Index size, const Grid& grid, double reach) {
  const double scale = 1 / (grid.width * grid.spacing);
  const double below = (kMargin - reach) / grid.spacing;
  const double above = (kMargin + reach) / grid.spacing;
  const auto last_centre = static_cast<double>(grid.count - 1);
  Indices out;
  Index next = 0;
  for (Index i = 0; i < size; ++i) {
    const double last = std::min(sorted[i] * scale + above, last_centre);
    if (last < static_cast<double>(next)) continue;
    next = std::max(next, static_cast<Index>(std::ceil(sorted[i] * scale + below)));
    for (; static_cast<double>(next) <= last; ++next) out.push_back(next);
  }
  return out;
}

struct Margin {
  Indices centres;
  Matrix values;
};

// Gives a piece's columns their new numbers, and drops those whose number is negative.
void renumber(const Indices& numbers, Piece& piece, std::vector<Indices>& centres) {
  Index count = 0;
  for (Index c = 0; c < piece.values.cols(); ++c) {
    const Index number = numbers[piece.columns[c]];
    if (number < 0) continue;
    piece.columns[count] = number;
    if (count < c) piece.values.col(count) = piece.values.col(c);
    for (Indices& along : centres) along[count] = along[c];
    ++count;
  }
  piece.columns.resize(count);
  piece.values.conservativeResize(Eigen::NoChange, count);
}

class Lattice final : public Prior {
 public:
  Lattice(const Runs& runs, const MatrixIn& x, Vector span, Index most)
      : runs_(runs),
        x_(runs.sorted(x)),
        by_run_(x_),
        all_(x_),
        span_(std::move(span)),
        most_(most) {
    for (Index j = 0; j < x_.cols(); ++j) {
      double* values = by_run_.col(j).data();
      for (Index run = 0; run < runs.count(); ++run) {
        std::sort(values + runs.starts[run], values + runs.starts[run + 1]);
      }
      all_.col(j) = by_run_.col(j);
      values = all_.col(j).data();
      if (!std::is_sorted(values, values + x_.rows())) std::sort(values, values + x_.rows());
    }
  }

  Built build(const Request& request, Basis& out) override {
    const bool whole = request.settings.size() == 0;
    if (!whole && stored_size(request) > static_cast<double>(most_)) return Built::kTooLarge;
    const double negligible = whole ? kRoundedValue : negligible_value(request);
    const double reach = std::sqrt(-2 * std::log(negligible));
    grids_.clear();
    std::vector<Indices> kept;
    for (Index j = 0; j < x_.cols(); ++j) {
      grids_.push_back(make_grid(span_[j], request, j));
      kept.push_back(centres_near(all_.col(j).data(), x_.rows(), grids_[j], reach));
      if (whole) kept[j].resize(grids_[j].count);
      if (whole) std::iota(kept[j].begin(), kept[j].end(), 0);
    }
    const auto across = static_cast<Index>(kept[0].size());
    Vector mass =
        Vector::Zero(kept.size() == 1 ? across : across * static_cast<Index>(kept[1].size()));
    out.pieces.resize(runs_.count());
    centres_.resize(runs_.count());
    for (Index run = 0; run < runs_.count(); ++run) {
      Piece& piece = out.pieces[run];
      fill(run, reach, negligible, piece);
      piece.columns.resize(piece.values.cols());
      for (Index c = 0; c < piece.values.cols(); ++c) {
        Index id = 0;
        for (Index j = x_.cols() - 1; j >= 0; --j) {
          const auto at = std::lower_bound(kept[j].begin(), kept[j].end(), centres_[run][j][c]);
          id = id * across + (at - kept[j].begin());
        }
        piece.columns[c] = id;
        mass[id] += piece.values.col(c).squaredNorm();
      }
    }
    // The rim of a plane has many functions that barely meet the data.
    const double least =
        x_.cols() == 1 ? 0 : kFaintColumn * request.resolution * static_cast<double>(x_.rows());
    Indices numbers(mass.size());
    out.size = 0;
    for (Index id = 0; id < mass.size(); ++id)
      numbers[id] = whole || mass[id] > least ? out.size++ : -1;
    for (Index run = 0; run < runs_.count(); ++run)
      renumber(numbers, out.pieces[run], centres_[run]);
    return Built::kDone;
  }

  std::vector<Matrix> differentiate(Index j, const Basis& basis) override {
    const Grid& grid = grids_[j];
    std::vector<Matrix> out(runs_.count());
    Eigen::ArrayXd place;
    for (Index run = 0; run < runs_.count(); ++run) {
      const Matrix& values = basis.pieces[run].values;
      place = x_.col(j).segment(runs_.starts[run], values.rows()) / grid.width;
      out[run].resize(values.rows(), values.cols());
      for (Index c = 0; c < values.cols(); ++c) {
        const auto k = static_cast<double>(centres_[run][j][c]);
        out[run].col(c) = values.col(c).array() *
                          ((place - (k * grid.spacing - kMargin)) * (place + k * grid.drift) +
                           grid.drift / (2 * grid.spacing));
      }
    }
    return out;
  }

 private:
  // The number of functions that a fit at these widths would keep.
  double stored_size(const Request& request) const {
    double whole = 1;
    const Request exact{request.settings, {}, 0};
    for (Index j = 0; j < x_.cols(); ++j) {
      whole *= static_cast<double>(make_grid(span_[j], exact, j).count);
    }
    if (whole <= static_cast<double>(most_)) return whole;
    double size = 1;
    for (Index j = 0; j < x_.cols(); ++j) {
      const Grid grid = make_grid(span_[j], exact, j);
      size *= static_cast<double>(
          centres_near(all_.col(j).data(), x_.rows(), grid, kStoredReach).size());
    }
    return size;
  }

  Margin margin(Index run, Index j, double reach) const {
    const Grid& grid = grids_[j];
    const Index first = runs_.starts[run];
    const Index size = runs_.size(run);
    Margin out{centres_near(&by_run_(first, j), size, grid, reach), {}};
    out.values.resize(size, static_cast<Index>(out.centres.size()));
    const Eigen::ArrayXd place = x_.col(j).segment(first, size) / grid.width;
    const double amplitude = std::log(grid.spacing);
    for (Index c = 0; c < out.values.cols(); ++c) {
      const double centre = static_cast<double>(out.centres[c]) * grid.spacing - kMargin;
      out.values.col(c) = (place - centre).square() - amplitude;
    }
    kernels().exp(out.values.size(), -0.5, out.values.data());
    return out;
  }

  // The values on one run, and the centre of each column along each input.
  void fill(Index run, double reach, double negligible, Piece& piece) {
    Margin a = margin(run, 0, reach);
    std::vector<Indices>& centres = centres_[run];
    centres.assign(x_.cols(), {});
    if (x_.cols() == 1) {
      piece.values = std::move(a.values);
      centres[0] = std::move(a.centres);
      return;
    }
    const Margin b = margin(run, 1, reach);
    piece.values.resize(a.values.rows(), a.values.cols() * b.values.cols());
    Index count = 0;
    for (Index k = 0; k < b.values.cols(); ++k) {
      for (Index i = 0; i < a.values.cols(); ++i) {
        piece.values.col(count) = a.values.col(i).cwiseProduct(b.values.col(k));
        if (piece.values.col(count).maxCoeff() <= negligible) continue;
        centres[0].push_back(a.centres[i]);
        centres[1].push_back(b.centres[k]);
        ++count;
      }
    }
    piece.values.conservativeResize(Eigen::NoChange, count);
  }

  Runs runs_;
  Matrix x_;
  Matrix by_run_;  // Each input sorted within each run,
  Matrix all_;     // and over all nodes.
  Vector span_;
  Index most_;
  std::vector<Grid> grids_;
  std::vector<std::vector<Indices>> centres_;
};

}  // namespace

std::unique_ptr<Prior> lattice_prior(const Runs& runs, const MatrixIn& x, const Vector& span,
                                     Index most) {
  return std::make_unique<Lattice>(runs, x, span, most);
}

}  // namespace basisreg
