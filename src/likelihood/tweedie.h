// The part of a Tweedie density, of power between 1 and 2, that has no closed form.
#ifndef BASISREG_LIKELIHOOD_TWEEDIE_H
#define BASISREG_LIKELIHOOD_TWEEDIE_H

namespace basisreg {

// The log of the sum over j >= 1 of exp(j z) / (j! Gamma(j shape)), as in Dunn and Smyth
// (Statistics and Computing 15, 2005), and its derivatives in z and in the shape.
struct TweedieSeries {
  double value, z, shape;
  double zz, z_shape, shape_shape;
  double zzz, zz_shape;
};

TweedieSeries tweedie_series(double z, double shape);

}  // namespace basisreg

#endif
