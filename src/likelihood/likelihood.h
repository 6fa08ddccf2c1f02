// What the engine needs of a response: the loss of each row, which is minus twice its log density,
// and the derivatives of that in the row's linear predictors and in the shapes that all rows share.
#ifndef BASISREG_LIKELIHOOD_LIKELIHOOD_H
#define BASISREG_LIKELIHOOD_LIKELIHOOD_H

#include <cmath>
#include <functional>
#include <memory>
#include <string>

#include "linalg/simd.h"

namespace basisreg {

// Some rows. Every table of theirs has a column, `rows` long, for each predictor or pair of them.
struct Batch {
  Size rows;
  const Size* row;  // Which rows of the data they are.
  const double* eta;
  const double* shapes;
  Size response;
  double* losses = nullptr;  // Where expand() is to write the loss of each row, under a family.
};

// The derivatives of half the loss, beyond those that Newton's method takes.
struct RowSlopes {
  double* tilt;       // For each row, that of variance : weights in each predictor.
  double* mixed;      // For each row, the second in each predictor and then each shape.
  double* gains;      // Sums for each shape: of the fall in the loss,
  double* traces;     // of the rise in variance : weights,
  double* curvature;  // and for each pair of them, of the loss's second derivative.
};

class Coupling;

class Likelihood {
 public:
  virtual ~Likelihood() = default;

  virtual Size predictors() const { return 1; }
  virtual Size shapes() const { return 0; }
  // Is the loss a sum of squares?
  virtual bool is_quadratic() const { return false; }
  // May it be called from any thread?
  virtual bool is_threaded() const { return true; }
  // What ties each row's loss to the predictors of other rows, if anything does.
  virtual Coupling* coupling() { return nullptr; }

  // The loss, less constant(); NaN if some mean is out of range. Writes the score of each predictor
  // and the weights of each pair: the observed information, or the `expected`.
  virtual double expand(const Batch& batch, bool expected, double* score,
                        double* weights) const = 0;
  // The part of the loss that depends on the shapes alone. For a sum of squares, it is the log
  // determinant of the rows' correlation.
  virtual double constant(const Batch& /*batch*/) const { return 0; }
  // Adds to `out`, given the posterior variance of each pair of predictors.
  virtual void differentiate(const Batch& /*batch*/, const double* /*variance*/,
                             const RowSlopes& /*out*/) const {}
  // The log of the dispersion that lambda is measured against, with its slope in each shape.
  virtual double log_dispersion(const double* /*shapes*/, double* /*slopes*/) const { return 0; }
};

// In the order of `named_links` on the R side.
enum class Link : int {
  kLogit = 1,
  kProbit,
  kCauchit,
  kCloglog,
  kIdentity,
  kLog,
  kSqrt,
  kInverseSquare,
  kInverse
};

struct Response {
  const double* y;
  const double* weights;  // Null for ones.
  Link link;
  bool spread;           // Is a second predictor added to the first shape?
  double unit;           // A typical value.
  const double* trials;  // Null for ones. A weight is then the trials times the row's repeats.
  Size classes;
  double prior;  // For each case, the weight of one that is half an extra zero.
};

// Each family's file adds it to these, under the name that it has on the R side.
using FamilyMaker = std::function<std::unique_ptr<Likelihood>(const Response& response)>;
FamilyMaker& family_maker(const std::string& name);

// The second-order expansion of a likelihood under its expected information, at some `shapes` and
// `about` a column of `rows` values for each predictor.
std::unique_ptr<Likelihood> expanded_likelihood(std::unique_ptr<Likelihood> likelihood,
                                                const double* shapes, const double* about,
                                                Size rows);

// What such an expansion takes for a row's loss, so that no sum of those falls below 0.
inline double raised_loss(double loss) { return std::abs(loss) + 1; }

// A user's own family. The host gives columns of the loss, the score, the weight and its slope.
using HostedRows = std::function<void(const Batch& batch, bool expected, double* out)>;
std::unique_ptr<Likelihood> hosted_likelihood(HostedRows rows);

}  // namespace basisreg

#endif
