// The look for fine structure. A cycle leaves no trace in the score of a wide basis, but it does in
// the periodogram of the residuals. Whittle's likelihood then says which width would gain most.
#ifndef BASISREG_ENGINE_SPECTRUM_H
#define BASISREG_ENGINE_SPECTRUM_H

#include <vector>

#include "linalg/types.h"

namespace basisreg {

// Bins along one input. They wrap round, which leaves the periodogram as it is.
struct Ruler {
  const double* x = nullptr;
  double origin = 0;
  double extent = 1;  // Of the bulk of the input.
  double period = 1;
  Index bins = 1;  // A power of 2.
};

// Coarse bins hold three sums each: of the weights, of the positions in the bin, and of a curve's
// partial residuals.
constexpr Index kCoarseBins = 256;

// Bins of residuals along one input or two, for each level of a factor; then any coarse bins.
struct Probe {
  std::vector<Ruler> rulers;
  const int* level = nullptr;  // From 1.
  Index levels = 1;
  const double* multiplier = nullptr;  // Of each residual, for a varying coefficient.
  Index curve = -1;  // For coarse bins, which part of the residuals is less that curve.

  Index fine_size() const;
  Index size() const { return fine_size() + (curve < 0 ? 0 : 3 * kCoarseBins); }
  // Adds `count` rows, from row `first` on. The residuals and their part are weighted.
  void add(Index first, Index count, const double* weights, const double* residuals,
           const double* part, double* sums) const;
};

// What a term has fitted so far, in units of the noise variance.
struct Fitted {
  double edf;
  double spread;    // The weighted sum of squares of its values.
  double cover;     // How many widths the bulk of the input spans.
  double variance;  // Of the noise, in the units of the residuals,
  double df;        // and the degrees of freedom of that estimate.
};

struct Proposal {
  double gain = 0;       // In log likelihood, less the added charge.
  double cover = 0;      // As in Fitted.
  double spread = 0;     // Likewise, as the prior expects it.
  double strongest = 0;  // The greatest power at any frequency. It is about 1 for noise.
  double frequency = 0;  // Where that is, in cycles over the bulk.
  double explained = 0;  // That power against the rows' own scatter, not that of the bins.
};

// `squares` is the sum of squares of the weighted residuals.
Proposal propose_width(const Probe& probe, const VectorIn& sums, double squares, Fitted fitted,
                       double least_cover, double most_cover);

}  // namespace basisreg

#endif
