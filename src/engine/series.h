// Smoothing splines in AR(1) noise, by banded algebra. See fit-evidence.R.
#ifndef BASISREG_ENGINE_SERIES_H
#define BASISREG_ENGINE_SERIES_H

#include "design/serial.h"
#include "design/spline.h"

namespace basisreg {

// Each level has a curve of its own, whose line is free, and `y` has had those lines taken out.
struct SeriesRows {
  VectorIn x;  // From 0 to 1, as the knots are.
  VectorIn y;
  const int* level;  // From 1.
  Index levels;
  Serial noise;
};

struct SeriesFit {
  double score;  // The negative log marginal likelihood.
  double rho;
  double stiffness;  // The penalty on second differences, over the weight per knot.
  Vector residuals;
  Vector whitened;
};

// The best fit with a rho from 0 to `most_rho`, whose bends have `most_edf` at most in all.
SeriesFit fit_series(const SeriesRows& series, const VectorIn& knots, double most_rho,
                     double most_edf);

}  // namespace basisreg

#endif
