// The search over all continuous settings and lambdas.
#ifndef BASISREG_ENGINE_SEARCH_H
#define BASISREG_ENGINE_SEARCH_H

#include <limits>
#include <vector>

#include "engine/objective.h"

namespace basisreg {

// Gains in log likelihood that are not worth a step. Widths need little precision. Lambdas get
// more, so that a fit at given widths is reproducible.
constexpr double kShapeTolerance = 0.04;    // For each term.
constexpr double kSmoothTolerance = 0.002;  // The same, where no width will be rounded.
constexpr double kLambdaTolerance = 1e-8;
constexpr double kScanTolerance = 0.01;
// Estimating a degree of freedom costs half a unit of log likelihood. A width that would save less
// than this much for each is as good as any.
constexpr double kTolerancePerDf = 0.005;
constexpr double kLambdaPerDf = 0.00125;

// Lambda over the size of a term is about one over its edf once that is small. While widths move,
// a term stays alive enough to come back; in the end it may vanish.
constexpr double kLivingCeiling = 1e2;
constexpr double kVanishedCeiling = 1e8;
// Intervals allow for other widths through the digits that lambda leaves the data in the
// covariance, so a term with settings stops short of that.
constexpr double kShapedCeiling = 1e4;

// A loss from the relaxed bases to the exact ones below this is chance.
constexpr double kExactLoss = 1;

// One entry of a point.
struct Coordinate {
  Index term = 0;  // For a shape, the number of terms.
  bool open = true;
  double lower = -std::numeric_limits<double>::infinity();
  double upper = std::numeric_limits<double>::infinity();
  // For a width, the span of its input, if the basis gains a function at each whole fraction of it.
  double span = 0;
  bool polished = false;  // Is a setting a result in itself, to be found as precisely as lambdas?
};

struct Outcome {
  Point point;
  Score score;
  bool converged = true;
  Vector held_back;  // For each term, what its limit of size still cost.
};

class Search {
 public:
  Search(Problem& problem, Objective& objective, std::vector<Coordinate> settings,
         const std::vector<bool>& open_lambda, int most_steps);

  // Bounds the lambdas by the sizes of the terms. A term whose `variance` is positive gets the
  // lambda that makes its prior variance that multiple of the noise variance.
  Point start(Point point, const Vector& variance, const Vector& floor);

  // Moves everything together by Newton steps, on relaxed bases. It gives up once it has no
  // prospect of beating `rival`. Its tolerance is the usual one times `slack`.
  Outcome descend(const Point& point, double rival, double slack);

  // Goes over to the exact bases, and polishes the lambdas. Widths whose exact basis scores clearly
  // worse than `relaxed` are scanned. With `thorough`, all are, and so are the lambdas.
  Outcome settle(Point point, double relaxed, bool thorough);

  // The best lambdas of one term, with all else fixed. It gives up as descend() does.
  Outcome profile(const Point& point, Index term, bool thorough, double rival = kInfinity);

 private:
  // Steps end when they promise less than `tolerance`, or than `per_df` for each degree of freedom.
  Outcome newton(Point point, const Mask& free, double tolerance, double per_df = 0,
                 double rival = std::numeric_limits<double>::infinity());
  // How much of a gain at this point may be rounding error.
  double rounding(const Point& point) const;
  Mask lambdas_of(Index term) const;
  void scan_lambdas(Point& point, const Mask& free);
  void scan_width(Index j, int direction, bool thorough, Outcome& best);
  void scan_fractions(Point point, Outcome& best);
  void raise_ceilings(double factor);

  Problem& problem_;
  Objective& objective_;
  std::vector<Coordinate> coordinates_;
  int most_steps_;
  Vector sizes_;
};

}  // namespace basisreg

#endif
