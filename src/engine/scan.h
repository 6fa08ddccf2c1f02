// The coarse scan of one curve's width, on its partial residuals in bins, with the rest of the
// model held. Real inputs are uneven, and their scores have minima that a periodogram does not
// show.
#ifndef BASISREG_ENGINE_SCAN_H
#define BASISREG_ENGINE_SCAN_H

#include "engine/spectrum.h"
#include "linalg/types.h"

namespace basisreg {

// The bins resolve no narrower basis than one of this cover.
constexpr double kMostScannedCover = 48;

// `sums` holds the coarse bins of a probe that has them. The gain is by Gaussians on a grid, which
// stand for any smooth basis.
Proposal scan_widths(const Probe& probe, const VectorIn& sums, Fitted fitted, double most_cover);

}  // namespace basisreg

#endif
