// All that the search knows of the data.
#ifndef BASISREG_ENGINE_PROBLEM_H
#define BASISREG_ENGINE_PROBLEM_H

#include <memory>
#include <optional>
#include <vector>

#include "design/design.h"
#include "design/row-design.h"
#include "linalg/types.h"

namespace basisreg {

// Rows with the same inputs, which may share their noise.
struct Ties {
  double df = 0;   // The number of rows, less that of distinct inputs.
  Vector squares;  // For each response, the sum of squares within ties.
  Vector toll;     // And the log likelihood that sharing must gain.
};

struct Problem {
  std::unique_ptr<Design> design;
  RowDesign* rows = nullptr;      // The same, if it is one of rows.
  const int* previous = nullptr;  // Of serial rows that have a covariance matrix, as in Rows.

  Index terms = 0;
  Index settings = 0;  // Those of the terms, and then the shapes.
  Index responses = 1;
  Index folds = 1;
  double n = 0;
  double weight = 0;
  Vector rounding;  // For each response, a sum of squares below which all is rounding error.
  Ties ties;
  double variance =
      0;  // What divides the loss, where that is known; else 0, and it is profiled out.
  // Without this the log determinant is left out, and shapes are those of maximum likelihood.
  bool restricted = true;
  double tolerance = 0;  // A gain in the score that no search need seek.

  std::vector<bool> excluded;  // For each of the design's penalties, is its block left out?
  // Which unpenalised coefficients depend on others, counted in the order of the penalties.
  std::optional<Indices> aliased;
};

}  // namespace basisreg

#endif
