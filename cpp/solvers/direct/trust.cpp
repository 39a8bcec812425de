#include "solvers/direct/trust.hpp"

#include "base/accuracy.hpp"

namespace ridgeleap {

bool is_trusted(const ReducedCovariance& covariance, const ProductRounding& rounding, double l2,
                Range targets) {
  const double condition = rounding.norm / (rounding.resolved_variance + l2);
  if (!(condition > 0 && condition <= kTrustedCondition)) return false;
  const TrainingStatistics& statistics = covariance.statistics();
  return condition <= kHarmlessCondition ||
         condition <= trusted_condition(*statistics.centre, statistics.target_variances,
                                        covariance.ridge_residual_variances(l2, targets),
                                        rounding.varying);
}

double least_trusted_l2(const ReducedCovariance& covariance, const ProductRounding& rounding) {
  const Range targets = covariance.all_targets();
  if (is_trusted(covariance, rounding, 0, targets)) return 0;
  const double harmless = rounding.norm / kHarmlessCondition;
  double l2 = rounding.norm / kTrustedCondition * (1 + 4 * kEpsilon);
  while (l2 < harmless && !is_trusted(covariance, rounding, l2, targets)) l2 *= 2;
  return l2;
}

}  // namespace ridgeleap
