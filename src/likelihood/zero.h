// Extra zeros. A second predictor is the log odds of a zero, beside a family of at most one shape.
// In a mixture the family has zeros too, and behind a hurdle it has none.
#ifndef BASISREG_LIKELIHOOD_ZERO_H
#define BASISREG_LIKELIHOOD_ZERO_H

#include <memory>
#include <string>

#include "likelihood/family.h"

namespace basisreg {

// A family at one row, as in family.h. Its whole `loss` has derivatives in the predictor and then
// the shape. Where it can give a zero, the deviance of that must be minus twice the log of its
// chance.
struct Density {
  int shapes;
  bool has_zeros;
  Jet<1, 2> (*deviance)(Observation row, const Mean<Jet<1, 2>>& mean, const double* shapes);
  double (*constant)(Observation row, const double* shapes);
  Jet<2, 3> (*loss)(Observation row, const Mean<Jet<2, 3>>& mean, const Jet<2, 3>* shapes);
  double (*information)(Observation row, const InverseLink& at, const double* shapes);
  bool (*allows)(const InverseLink& at);
};

// Adds the families "<name> mixture" and "<name> hurdle".
bool add_zero_families(const std::string& name, const Density& density);

template <typename F>
bool add_zeros(const char* name, bool has_zeros) {
  const auto loss = [](Observation row, const Mean<Jet<2, 3>>& mean, const Jet<2, 3>* shapes) {
    return F::deviance(row, mean, shapes) + F::constant(row, shapes);
  };
  return add_zero_families(
      name, {F::kShapes, has_zeros, F::deviance, F::constant, loss, F::information, F::allows});
}

}  // namespace basisreg

#endif
