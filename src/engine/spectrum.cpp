#include "engine/spectrum.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <unsupported/Eigen/FFT>

#include "engine/objective.h"

namespace basisreg {
namespace {

using Complex = std::complex<double>;

constexpr double kPi = 3.141592653589793;
// This keeps values on a regular grid away from the edges of bins, where rounding would decide.
constexpr double kBinOffset = 0.4142;
constexpr double kFarthest = 1e18;  // In bins: within the range of an integer.
constexpr double kBandsPerDoubling = 6;
// Steps of the grids on which a proposal is sought. Newton's method does the rest.
constexpr double kCoverRatio = 1.3;
constexpr double kPowerRatio = 3;

// Gaussians fit a cycle best when their width is about this many radians of it.
constexpr double kCycleWidths = 2;
// Among K frequencies of noise, the strongest exceeds log K by this once in 20,000 times.
constexpr double kPeakMargin = 10;

// Frequencies that the prior treats alike.
struct Band {
  double count = 0;      // Of independent complex coefficients.
  double power = 0;      // Their sum of squares: `count` on average, for noise.
  double frequency = 0;  // Their mean squared frequency, in radians over the bulk.
};

std::vector<Complex> transform(const Probe& probe, const double* sums) {
  static thread_local Eigen::FFT<double> fft;
  const Index across = probe.rulers[0].bins;
  const Index along = probe.rulers.size() > 1 ? probe.rulers[1].bins : 1;
  std::vector<Complex> out(across * along);
  for (Index j = 0; j < along; ++j) fft.fwd(&out[j * across], sums + j * across, across);
  std::vector<Complex> line(along);
  std::vector<Complex> turned(along);
  for (Index i = 0; along > 1 && i <= across / 2; ++i) {
    for (Index j = 0; j < along; ++j) line[j] = out[i + j * across];
    fft.fwd(turned.data(), line.data(), along);
    for (Index j = 0; j < along; ++j) out[i + j * across] = turned[j];
  }
  return out;
}

// The bands up to `highest` cycles over the bulk, and the strongest frequency among them.
std::vector<Band> periodogram(const Probe& probe, const VectorIn& sums, double squares,
                              double highest, Proposal& out) {
  const Index size = probe.fine_size() / probe.levels;
  const Ruler& first = probe.rulers[0];
  const Ruler second = probe.rulers.size() > 1 ? probe.rulers[1] : Ruler{};
  Vector power = Vector::Zero(size);
  for (Index level = 0; level < probe.levels; ++level) {
    const std::vector<Complex> values = transform(probe, sums.data() + level * size);
    for (Index i = 0; i < size; ++i) power[i] += std::norm(values[i]) / squares;
  }
  const double a = first.extent / first.period;
  const double b = second.extent / second.period;
  const double share = a * b * static_cast<double>(probe.levels);
  std::vector<Band> bands;
  double edge = 0;
  std::size_t band = 0;
  for (Index j = 0; j < second.bins; ++j) {
    const auto along = static_cast<double>(std::min(j, second.bins - j));
    edge = 0;
    for (Index i = 2 * j < second.bins && j > 0 ? 0 : 1; i < first.bins / 2; ++i) {
      const double cycles = std::pow(static_cast<double>(i) * a, 2) + std::pow(along * b, 2);
      if (cycles > highest * highest) break;
      if (cycles >= edge) {
        const double place =
            std::floor(std::max(0.0, kBandsPerDoubling / 2 * std::log2(4 * cycles)));
        band = static_cast<std::size_t>(place);
        edge = std::exp2((place + 1) * 2 / kBandsPerDoubling) / 4;
        if (band >= bands.size()) bands.resize(band + 1);
      }
      const double own = power[i + j * first.bins];
      bands[band].count += share;
      bands[band].power += share * own;
      bands[band].frequency += share * 4 * kPi * kPi * cycles;
      if (own <= out.strongest) continue;
      out.strongest = own;
      out.frequency = std::sqrt(cycles);
    }
  }
  bands.erase(
      std::remove_if(bands.begin(), bands.end(), [](const Band& x) { return x.count == 0; }),
      bands.end());
  for (Band& each : bands) each.frequency /= each.count;
  return bands;
}

// Puts what the term has fitted back into the lowest bands, falling off as its prior does.
void restore(const Fitted& fitted, std::vector<Band>& bands) {
  double total = 0;
  const auto weight = [&](const Band& band) {
    return band.count *
           std::exp(-(band.frequency - bands[0].frequency) / std::pow(fitted.cover, 2));
  };
  for (const Band& band : bands) total += weight(band);
  double left = fitted.edf / 2;
  for (Band& band : bands) {
    const double absorbed = std::min(left, band.count);
    left -= absorbed;
    band.power += absorbed + fitted.spread / 2 * weight(band) / total;
  }
}

// The best Whittle score of Gaussians at one cover, and the sum of squares that its prior expects.
// All bands together hold `count` coefficients and `total` power, and the noise is estimated anew.
std::pair<double, double> best_score(const std::vector<Band>& bands, double cover, double count,
                                     double total) {
  constexpr double kVanished = 30;  // An exponent past which a band gets no prior power.
  constexpr double kLeastPower = 0.1;
  std::vector<double> shape;
  double greatest = 1;
  for (const Band& band : bands) {
    const double exponent = band.frequency / (cover * cover);
    if (exponent > kVanished) break;
    shape.push_back(std::exp(-exponent));
    if (band.power > 2 * band.count) {
      greatest = std::max(greatest, band.power / band.count / shape.back());
    }
  }
  std::pair<double, double> best{count * std::log(total / count), 0};
  int rises = 0;
  for (double power = kLeastPower; power < kPowerRatio * greatest && rises < 3;) {
    double cost = 0;
    double left = total;
    double signals = 0;
    for (std::size_t k = 0; k < shape.size(); ++k) {
      const double signal = power * shape[k];
      cost += bands[k].count * (signal < 0.01 ? signal : std::log(1 + signal));
      left -= bands[k].power * signal / (1 + signal);
      signals += 2 * bands[k].count * signal;
    }
    const double score = cost + count * std::log(left / count);
    rises = score < best.first ? 0 : rises + 1;
    if (score < best.first) best = {score, signals};
    power *= kPowerRatio;
  }
  return best;
}

}  // namespace

Index Probe::fine_size() const {
  Index size = levels;
  for (const Ruler& ruler : rulers) size *= ruler.bins;
  return size;
}

void Probe::add(Index first, Index count, const double* weights, const double* residuals,
                const double* part, double* sums) const {
  const auto binner = [first](const Ruler& ruler) {
    return [x = ruler.x + first, origin = ruler.origin, mask = ruler.bins - 1,
            scale = static_cast<double>(ruler.bins) / ruler.period](Index i) {
      return static_cast<std::int64_t>(std::min((x[i] - origin) * scale + kBinOffset, kFarthest)) &
             mask;
    };
  };
  const auto across = binner(rulers[0]);
  if (curve >= 0) {
    // The locals keep the compiler from reading the ruler again after each store.
    const Ruler ruler = rulers[0];
    const double* x = ruler.x + first;
    const double scale = kCoarseBins / ruler.period;
    double* coarse = sums + ruler.bins;
    for (Index i = 0; i < count; ++i) {
      const double weight = weights[i];
      const double residual = residuals[i];
      const double partial = residual - part[i];
      const double place = std::min((x[i] - ruler.origin) * scale + kBinOffset, kFarthest);
      const auto whole = static_cast<std::int64_t>(place);
      double* bin = coarse + 3 * (whole & (kCoarseBins - 1));
      sums[across(i)] += residual;
      bin[0] += weight;
      bin[1] += weight * (place - static_cast<double>(whole));
      bin[2] += partial;
    }
    return;
  }
  const auto along = binner(rulers.back());
  const Index step = rulers.size() > 1 ? rulers[0].bins : 0;
  const Index record = fine_size() / levels;
  for (Index i = 0; i < count; ++i) {
    const Index own = level == nullptr ? 0 : level[first + i] - 1;
    sums[across(i) + step * along(i) + record * own] +=
        multiplier == nullptr ? residuals[i] : residuals[i] * multiplier[first + i];
  }
}

Proposal propose_width(const Probe& probe, const VectorIn& sums, double squares, Fitted fitted,
                       double least_cover, double most_cover) {
  // Newton's method has tried the widths nearer than this, unless the term has all but vanished.
  constexpr double kNearby = 1.6;
  constexpr double kAlive = 0.5;
  Proposal out;
  // Rows in one bin may share their noise, which raises the power at every frequency alike.
  const double binned = sums.squaredNorm();
  if (!(squares > 0) || !(binned > 0)) return out;
  // Bins that hold most of the squares count as few, and resolve few frequencies. For normal sums
  // of one variance, the fourth moment is three times the second squared.
  const double informative = std::min(static_cast<double>((sums.array() != 0).count()),
                                      3 / (sums.array().square() / binned).square().sum());
  const auto inputs = static_cast<double>(probe.rulers.size());
  const double highest = std::pow(informative / static_cast<double>(probe.levels), 1 / inputs) / 2;
  std::vector<Band> bands = periodogram(probe, sums, binned, highest, out);
  if (bands.empty()) return out;
  const double present = inputs * narrowness_charge(fitted.cover);
  fitted.cover = std::max(fitted.cover, 1.0);
  fitted.spread *= squares / binned;
  restore(fitted, bands);
  double count = 0;
  double total = 0;
  for (const Band& band : bands) {
    count += band.count;
    total += band.power;
  }
  double reference = best_score(bands, fitted.cover, count, total).first;
  // Uneven inputs spread a strong cycle's power over all frequencies, and so hide how much fitting
  // it would gain. A peak that chance cannot explain is therefore proposed by itself.
  const double peak_cover = std::min(2 * kPi * out.frequency / kCycleWidths, most_cover);
  const double peak_gain = out.strongest - std::log(count) - kPeakMargin;
  const Proposal peak{peak_gain, peak_cover, fitted.spread + 2 * out.strongest, out.strongest,
                      out.frequency};
  most_cover = std::min(most_cover, 2 * kPi * highest / kCycleWidths);
  for (double cover = std::max(least_cover, fitted.cover * kCoverRatio); cover <= most_cover;) {
    const auto [score, spread] = best_score(bands, cover, count, total);
    const double gain = reference - score - inputs * narrowness_charge(cover) + present;
    if (cover < kNearby * fitted.cover && fitted.edf > kAlive) {
      reference = std::min(reference, score);
    } else if (gain > out.gain) {
      out.gain = gain;
      out.cover = cover;
      out.spread = spread;
    }
    cover *= kCoverRatio;
  }
  if (peak.cover > kNearby * fitted.cover && peak.gain > 0 && out.cover < peak.cover / kNearby) {
    out = peak;
  }
  out.spread *= binned / squares;
  out.explained = out.strongest * binned / squares;
  return out;
}

}  // namespace basisreg
