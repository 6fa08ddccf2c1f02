// What the engine knows of the data: the loss as a quadratic in the coefficients, at some settings.
// Its Gram matrix is X'WX, and it is least where that times the coefficients is right().
#ifndef BASISREG_DESIGN_DESIGN_H
#define BASISREG_DESIGN_DESIGN_H

#include <vector>

#include "linalg/arrow.h"
#include "linalg/types.h"
#include "prior/precision.h"
#include "prior/prior.h"

namespace basisreg {

// The continuous settings of all terms, and then the shapes of the likelihood.
struct Shapes {
  Vector settings;
  Vector anchor;  // Empty for the exact bases. See Request.
};

struct Prepared {
  Built built = Built::kDone;
  Index term = -1;  // The one that refused.
};

// What moving each setting does through the data, with the coefficients held. With a for the rows'
// scores, and d for the move in their predictors or what stands for it:
struct DesignSlopes {
  DesignSlopes(Index settings, Index size)
      : traces(Vector::Zero(settings)),
        gains(traces),
        growth(traces),
        pulls(Matrix::Zero(size, settings)),
        images(pulls),
        curvature(Matrix::Zero(settings, settings)),
        tilt(Vector::Zero(size)) {}

  Vector traces;     // The rise in the log determinant,
  Vector gains;      // the fall in the loss,
  Vector growth;     // and the rise in the size of its term.
  Matrix pulls;      // dX'a
  Matrix images;     // X'W d
  Matrix curvature;  // d'W d
  Vector tilt;       // The gradient of the log determinant in the coefficients.
};

// A fit at the rows, or at what stands for them.
struct Description {
  Vector residual;
  Vector weights;  // Empty where the residuals are at nodes.
  Matrix curves;   // The values of each term,
  Vector spread;   // and their weighted sum of squares.
};

// What it took to make the quadratic hold at some coefficients.
enum class Renewal : int { kNothing, kRight, kGram };

class Design {
 public:
  virtual ~Design() = default;

  // `least` holds the least lambda that each term will be given.
  virtual Prepared prepare(const Shapes& shapes, const Vector& least) = 0;
  virtual const std::vector<Penalty>& penalties() const = 0;
  virtual const Arrow& gram() const = 0;
  virtual Vector right(Index response) const = 0;
  virtual double loss(const Vector& beta, Index response) = 0;
  // The loss that the plain columns leave.
  virtual double total(Index response) const = 0;
  // Without `settings`, only the tilt is wanted.
  virtual DesignSlopes slopes(const Arrow& inverse, const Vector& beta, Index response,
                              bool settings) = 0;
  // Does that take more of the inverse than its diagonal?
  virtual bool needs_inverse(bool settings) const { return settings; }
  virtual Description describe(const Vector& beta, Index response) = 0;

  // The rest is for a loss that is only near a quadratic, or has shapes.
  virtual Renewal renew(const Vector& /*beta*/, Index /*response*/) { return Renewal::kNothing; }
  // Takes weights under which a factor is surer to exist. False if there are none.
  virtual bool fall_back() { return false; }
  // What the rows add to the log determinant.
  virtual double log_det(const Vector& /*beta*/) const { return 0; }
  // As that of a Likelihood, with a slope for each setting.
  virtual double log_dispersion(Vector& /*slopes*/) const { return 0; }
};

// The request to a prior whose settings are `count` of them from `first` on. `last` is the one that
// it last met. That is kept if it serves, and the result is then false.
bool renew_request(const Shapes& shapes, Index first, Index count, double resolution,
                   Request& last);

}  // namespace basisreg

#endif
