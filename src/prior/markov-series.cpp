#include "likelihood/squares.h"
#include "prior/markov.h"

namespace basisreg {

Markov series_prior(const VectorIn& lags, bool whole_lags) {
  Markov out{Eigen::MatrixXi(2, lags.size()), 1, {}, {}, {}};
  for (int site = 0; site < lags.size(); ++site) {
    out.neighbours.col(site) << (lags[site] < kInfinity ? site - 1 : -1), site;
  }
  out.weigh = [lags = Vector(lags), whole_lags](const VectorIn& settings) {
    std::vector<Matrix> parts(2, Matrix(2, lags.size()));
    for (Index site = 0; site < lags.size(); ++site) {
      const Jet<1, 1> rho = serial_correlation(settings[0], lags[site], whole_lags);
      const Jet<1, 1> own = jet::exp(-0.5 * jet::log1p(-(rho * rho)));
      const Jet<1, 1> carried = -(own * rho);
      parts[0].col(site) << carried.value(), own.value();
      parts[1].col(site) << carried(0), own(0);
    }
    return parts;
  };
  return out;
}

}  // namespace basisreg
