#include "engine/scan.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "engine/objective.h"
#include "linalg/simd.h"

namespace basisreg {
namespace {

constexpr Index kBand = 12;  // The Gaussians that are not negligible at a point.
constexpr double kScannedRatio = 1.5;
constexpr double kLambdaRatio = 4;
constexpr double kLeastLambda = 1e-10;  // Of the total weight.
// The scan ends when two covers in a row lose this much.
constexpr double kClearLoss = 7;
// Other terms cannot adjust to a scanned width, so its gain is understated, and only this share of
// its charge is counted.
constexpr double kChargeShare = 0.5;

using Banded = Eigen::Matrix<double, kBand, Eigen::Dynamic>;

struct Bins {
  std::vector<double> x;  // In units of the bulk.
  std::vector<double> weight;
  std::vector<double> y;  // Less its mean.
  double total = 0;
  double squares = 0;
};

Bins occupied_bins(const Probe& probe, const VectorIn& sums) {
  const Eigen::Map<const Matrix> records(sums.data(), 3, kCoarseBins);
  const Ruler& ruler = probe.rulers[0];
  Bins out;
  out.total = records.row(0).sum();
  const double mean = records.row(2).sum() / out.total;
  for (Index b = 0; b < kCoarseBins; ++b) {
    const double weight = records(0, b);
    if (weight <= 0) continue;
    out.x.push_back((static_cast<double>(b) + records(1, b) / weight) / kCoarseBins * ruler.period /
                    ruler.extent);
    out.weight.push_back(weight);
    out.y.push_back(records(2, b) / weight - mean);
    out.squares += weight * out.y.back() * out.y.back();
  }
  return out;
}

struct Penalised {
  double log_det;
  double squares;
};

// The banded normal equations of one cover, bordered by a constant and the response.
class Equations {
 public:
  Equations(const Bins& bins, double cover) : bins_(bins) {
    const auto count = static_cast<Index>(bins.x.size());
    size_ = std::lround((bins.x.back() - bins.x[0]) * cover) + 5;
    gram_ = Banded::Zero(kBand, size_ + kBand);
    sides_ = Matrix::Zero(size_ + kBand, 2);
    Banded values(kBand, count);
    Indices firsts(count);
    for (Index b = 0; b < count; ++b) {
      const double place = (bins.x[b] - bins.x[0]) * cover + 2;
      firsts[b] = std::max<Index>(static_cast<Index>(place) - kBand / 2 + 1, 0);
      for (Index k = 0; k < kBand; ++k) {
        values(k, b) = std::pow(place - static_cast<double>(firsts[b] + k), 2);
      }
    }
    kernels().exp(values.size(), -0.5, values.data());
    Eigen::Matrix<double, 2 * kBand, 1> padded = Eigen::Matrix<double, 2 * kBand, 1>::Zero();
    for (Index b = 0; b < count; ++b) {
      const Index used = std::min(kBand, size_ - firsts[b]);
      padded.head<kBand>() = values.col(b);
      padded.segment(used, kBand - used).setZero();
      for (Index k = 0; k < used; ++k) {
        const double weighted = bins.weight[b] * padded[k];
        gram_.col(firsts[b] + k) += weighted * padded.segment<kBand>(k);
        sides_(firsts[b] + k, 0) += weighted;
        sides_(firsts[b] + k, 1) += weighted * bins.y[b];
      }
    }
  }

  Penalised solve(double lambda) {
    work_ = gram_;
    left_ = sides_;
    Eigen::Matrix<double, 2 * kBand, 1> column = Eigen::Matrix<double, 2 * kBand, 1>::Zero();
    double constant = bins_.total;
    double cross = 0;
    double product = 1;
    Penalised out{0, bins_.squares};
    for (Index j = 0; j < size_; ++j) {
      const double pivot = std::max(work_(0, j), 0.0) + lambda;
      const double inverse = 1 / pivot;
      column.head<kBand>() = work_.col(j);
      for (Index k = 1; k < std::min(kBand, size_ - j); ++k) {
        const double multiple = column[k] * inverse;
        work_.col(j + k) -= multiple * column.segment<kBand>(k);
        left_(j + k, 0) -= multiple * left_(j, 0);
        left_(j + k, 1) -= multiple * left_(j, 1);
      }
      constant -= left_(j, 0) * left_(j, 0) * inverse;
      cross -= left_(j, 0) * left_(j, 1) * inverse;
      out.squares -= left_(j, 1) * left_(j, 1) * inverse;
      product *= pivot / lambda;
      if (product > 1e200) out.log_det += std::log(std::exchange(product, 1));
    }
    out.log_det += std::log(product * constant / bins_.total);
    out.squares -= cross * cross / constant;
    return out;
  }

 private:
  const Bins& bins_;
  Index size_;
  Banded gram_;  // Each column from its diagonal down.
  Matrix sides_;
  Banded work_;
  Matrix left_;
};

struct Best {
  double score;
  double lambda;
  Penalised fit;
};

// Walks downhill from a lambda, and ends with a parabola through the last three scores.
template <typename Scorer>
Best best_lambda(Equations equations, double lambda, double total, Scorer score_of) {
  const auto at = [&](double value) {
    const Penalised fit = equations.solve(value);
    const double score = score_of(fit);
    return Best{std::isfinite(score) ? score : std::numeric_limits<double>::max(), value, fit};
  };
  Best best = at(lambda);
  Best behind = at(lambda * kLambdaRatio);
  double ratio = 1 / kLambdaRatio;
  if (behind.score < best.score) {
    std::swap(best, behind);
    ratio = kLambdaRatio;
  }
  while (best.lambda * ratio > kLeastLambda * total && best.lambda * ratio < kLambdaRatio * total) {
    const Best next = at(best.lambda * ratio);
    if (next.score >= best.score) {
      const double bend = next.score + behind.score - 2 * best.score;
      if (bend > 0 && bend < 1e100)
        best.score -= std::pow(next.score - behind.score, 2) / (8 * bend);
      break;
    }
    behind = std::exchange(best, next);
  }
  return best;
}

}  // namespace

Proposal scan_widths(const Probe& probe, const VectorIn& sums, Fitted fitted, double most_cover) {
  constexpr double kRootPi = 1.7724538509055159;  // The sum of the squared Gaussians at a point.
  constexpr double kLeastCover = 2;
  Proposal out;
  const Bins bins = occupied_bins(probe, sums);
  if (bins.x.size() < 3 || fitted.cover * kScannedRatio > kMostScannedCover) return out;
  const double present = std::max(fitted.cover, 1.0);
  const double start = kRootPi * bins.total / std::max(fitted.spread, 1.0);
  const Best reference = best_lambda(
      Equations(bins, present), start, bins.total,
      [&](const Penalised& fit) { return (fit.log_det + fit.squares / fitted.variance) / 2; });
  // The noise is estimated anew, from what the reference leaves on all rows.
  const auto score_of = [&](const Penalised& fit) {
    const double change = (fit.squares - reference.fit.squares) / (fitted.variance * fitted.df);
    return (fit.log_det + fitted.df * std::log1p(std::max(change, -0.999))) / 2;
  };
  const double base = reference.score - reference.fit.squares / fitted.variance / 2;
  most_cover = std::min({most_cover, kMostScannedCover, static_cast<double>(bins.x.size()) * 2});
  double lambda = start;
  int losses = 0;
  for (double cover = kScannedRatio * std::max(present, kLeastCover);
       cover <= most_cover && losses < 2;) {
    const Best best = best_lambda(Equations(bins, cover), lambda, bins.total, score_of);
    const double gain = base - best.score -
                        kChargeShare * (narrowness_charge(cover) - narrowness_charge(fitted.cover));
    lambda = best.lambda;
    losses = gain < -kClearLoss ? losses + 1 : 0;
    if (gain > out.gain) out = {gain, cover, kRootPi * bins.total / lambda};
    cover *= kScannedRatio;
  }
  return out;
}

}  // namespace basisreg
