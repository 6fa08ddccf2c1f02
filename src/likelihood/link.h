// The mean of a row, from its linear predictor.
#ifndef BASISREG_LIKELIHOOD_LINK_H
#define BASISREG_LIKELIHOOD_LINK_H

#include <algorithm>

#include "likelihood/jet.h"
#include "likelihood/likelihood.h"

namespace basisreg {

struct InverseLink {
  Series mean;
  double complement;  // One less the mean, with all its digits.
};

InverseLink invert_link(Link link, double eta);

// The log of the logistic function, whose value is p, and 1 - q.
template <typename T>
T log_logistic(const T& x, double p, double q) {
  const double value = std::min(value_of(x), 0.0) + std::log(std::max(p, q));
  return compose({value, q, -p * q, p * q * (p - q)}, x);
}

template <typename T>
T log_logistic(const T& x) {
  const InverseLink at = invert_link(Link::kLogit, value_of(x));
  return log_logistic(x, at.mean[0], at.complement);
}

// The logs are exact in the tails, where the mean itself would round to 0 or 1.
template <typename T>
class Mean {
 public:
  Mean(Link link, const T& eta) : link_(link), eta_(eta), at_(invert_link(link, value_of(eta))) {}

  const InverseLink& at() const { return at_; }
  T value() const { return compose(at_.mean, eta_); }
  T complement() const {
    return compose({at_.complement, -at_.mean[1], -at_.mean[2], -at_.mean[3]}, eta_);
  }
  T log() const {
    if (link_ == Link::kLog) return eta_;
    return link_ == Link::kLogit ? log_logistic(eta_, at_.mean[0], at_.complement)
                                 : jet::log(value());
  }
  T log_complement() const {
    if (link_ == Link::kCloglog) return -jet::exp(eta_);
    return link_ == Link::kLogit ? log_logistic(-eta_, at_.complement, at_.mean[0])
                                 : jet::log(complement());
  }

 private:
  Link link_;
  T eta_;
  InverseLink at_;
};

}  // namespace basisreg

#endif
