// What the search needs from a term: its columns, or its covariance, at the nodes of a carrier, and
// their derivatives in its continuous settings.
#ifndef BASISREG_PRIOR_PRIOR_H
#define BASISREG_PRIOR_PRIOR_H

#include <functional>
#include <memory>
#include <vector>

#include "design/basis.h"
#include "linalg/types.h"

namespace basisreg {

// The nodes, sorted into runs of near neighbours. A local function is zero on most runs.
struct Runs {
  Indices order;   // The nodes, run by run.
  Indices starts;  // Where each run begins, and where the last ends.

  Index count() const { return static_cast<Index>(starts.size()) - 1; }
  Index size(Index run) const { return starts[run + 1] - starts[run]; }
  Matrix sorted(const MatrixIn& by_node) const;
};

// The columns that are not negligible on one run, and their values there.
struct Piece {
  Indices columns;
  Matrix values;
};

struct Basis {
  Index size = 0;
  std::vector<Piece> pieces;
};

struct Request {
  Vector settings;  // On the scale of the search: widths are logs.
  // A basis that gains a function as its width shrinks is not smooth in that width. The search uses
  // a relaxed one, with as many functions as suit these settings. Empty for the exact basis.
  Vector anchor;
  // Lambda over the total weight: a prior variance far below this has no effect.
  double resolution = 0;
};

enum class Built : int { kDone, kTooLarge, kNotLowRank };

// The derivatives dK of a covariance matrix, as the search uses them.
struct CovarianceSlopes {
  Vector traces;      // The sum of P * dK, for a symmetric P.
  Matrix directions;  // dK a.
};

class Prior {
 public:
  virtual ~Prior() = default;

  virtual Built build(const Request& request, Basis& out) = 0;
  // The derivative of each piece that was last built, in setting j.
  virtual std::vector<Matrix> differentiate(Index j, const Basis& basis) = 0;

  // A prior that can refuse with kNotLowRank gives its covariance matrix instead.
  virtual bool has_covariance() const { return false; }
  virtual void covariance(const Request& /*request*/, Matrix& /*out*/) {}
  // `copy` gives each node's level of `by`, or is empty. Different levels are independent.
  virtual CovarianceSlopes covariance_slopes(const Matrix& /*p*/, const Vector& /*a*/,
                                             const Indices& /*copy*/) {
    return {};
  }
};

// Columns, or a covariance matrix, with no settings.
std::unique_ptr<Prior> fixed_prior(const Runs& runs, const MatrixIn& columns);
std::unique_ptr<Prior> fixed_covariance(const Runs& runs, const MatrixIn& covariance);

// Columns from the host. With j >= 0 the function gives their derivative in setting j.
using Columnist = std::function<Matrix(const Request& request, Index j)>;
std::unique_ptr<Prior> host_prior(const Runs& runs, Columnist columns, Index most);

// Gaussians on a grid over one or two inputs, each from 0 to its span.
std::unique_ptr<Prior> lattice_prior(const Runs& runs, const MatrixIn& x, const Vector& span,
                                     Index most);

// Whether a process gives columns: while they are few, never, or however many it takes.
enum class Form : int { kEither = 0, kCovariance, kColumns };

// A stationary Gaussian process. Its settings are the log widths; if it has none, x is in widths.
std::unique_ptr<Prior> process_prior(const Runs& runs, const MatrixIn& x, Shape shape, Form form);

// Values of a basis function below this change a score by about 1e-3 at most. The exact basis of
// one setting is cheap, and keeps more, so that its lambda is that of the same width given.
double negligible_value(const Request& request);

}  // namespace basisreg

#endif
