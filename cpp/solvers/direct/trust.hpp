// When the rounding of cross-products does no harm.
//
// A covariance that comes from products errs by a few ε times some norm. A run magnifies that by
// the condition number norm/(least variance + effective l2), which `trusted_condition` bounds.
#pragma once

#include "solvers/direct/reduced_covariance.hpp"

namespace ridgeleap {

struct ProductRounding {
  double norm = 0;
  double resolved_variance = 0;  // the least, or 0 if that is not clear of the inputs' rounding
  Index varying = 0;             // features that are not constant
};

// For runs of these targets whose effective l2 is at least this.
bool is_trusted(const ReducedCovariance& covariance, const ProductRounding& rounding, double l2,
                Range targets);

// For all targets; or up to twice that.
double least_trusted_l2(const ReducedCovariance& covariance, const ProductRounding& rounding);

}  // namespace ridgeleap
