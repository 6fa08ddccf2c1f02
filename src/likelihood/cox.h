// Cox's partial likelihood (JRSS B 34, 1972), with Efron's handling of ties (JASA 72, 1977).
#ifndef BASISREG_LIKELIHOOD_COX_H
#define BASISREG_LIKELIHOOD_COX_H

#include <memory>

#include "likelihood/likelihood.h"

namespace basisreg {

// The times of events are numbered from 1, in order and stratum by stratum. Each of so many `rows`
// is at risk from its `first` to its `last`, and has an event at the last if its response is 1.
// Given predictors to be `about`, this is the likelihood's expansion there.
std::unique_ptr<Likelihood> cox_likelihood(const Response& response, Size rows, const int* first,
                                           const int* last, const double* about);

}  // namespace basisreg

#endif
