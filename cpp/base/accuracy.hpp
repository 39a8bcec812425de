// The accuracy policy. Changing a constant here changes which answers are right; those in
// tuning.hpp change only how soon they come.
#pragma once

#include "base/matrix.hpp"

namespace ridgeleap {

// The promise of docs/limits.md: weights and scores err by at most this fraction of their size.
inline constexpr double kRelativeAccuracy = 1e-9;

// What any one approximation may spend of that. An answer passes through a few of them.
inline constexpr double kErrorBudget = kRelativeAccuracy / 10;

// A covariance formed from cross-products errs by about 1e-15 of its largest eigenvalue, and the
// weights magnify that by its condition number. Up to here that fits in the budget.
inline constexpr double kCrossProductError = 1e-15;
inline constexpr double kTrustedCondition = kErrorBudget / kCrossProductError;
// A target that is large beside its residuals allows less (see `trusted_condition`), but never
// less than this, where the error is within the 1e-13·|y| that the contract grants any score.
inline constexpr double kHarmlessCondition = kTrustedCondition / 100;

// --- Wide data

// What is left of a row that depends exactly on others, as a fraction of the terms that cancel: the
// roundings of centring it and of a few reflections or sums.
inline constexpr double kRowRounding = 16 * kEpsilon;
// The part of the mean outside the rows' span counts as real past this many of its roundings.
inline constexpr double kMeanRoundings = 4;

// --- The range of values

// Squares, and products of squares with ratios of them, must stay within float64.
inline constexpr double kLargestValue = 1e100;
inline constexpr double kSmallestScale = 1e-100;

// --- Linear algebra (cpp/linalg)

// The least squared sine of a pivot. A smaller one may be the rounding of the products, which is a
// few ε for each of thousands of vectors that it depends on.
inline constexpr double kSmallestPivot = 1e-11;
// What is left of a vector counts as rounding below this fraction of its scale.
inline constexpr double kLanczosBreakdown = 8 * kEpsilon;
// A Gram–Schmidt sweep that shortens a vector by this factor leaves it so many roundings from
// orthogonal. Beyond that the sweep is repeated, up to a count at which only rounding can be left.
inline constexpr double kMostSweepCancellation = 16;
inline constexpr int kMostLanczosSweeps = 4;
// A residual or a coefficient is rounding if its square is within this many times its variance,
// when each feature errs by its noise.
inline constexpr double kRoundingVariances = 4;
// What Gram–Schmidt leaves of a vector that is in the span, relative to its length. The errors of
// the long inner products lie in the span and go in the next sweep, so only the few roundings of
// each entry's own update count, however long the vectors are.
inline constexpr double kGramSchmidtRounding = 16 * kEpsilon;
// A gap between poles, or a z², below this is deflated whatever its scale, lest it underflow.
inline constexpr double kSmallestSecularTerm = 1e-280;
// A root this near its pole, after scaling, has lost digits to underflow.
inline constexpr double kSmallestRootOffset = 1e-290;
// The rational approximation's error, relative to the bound of the function on the disc. That bound
// may be a hundred times the answer.
inline constexpr double kRationalKrylovTolerance = kErrorBudget / 100;
// A Ritz value below this fraction of ‖G‖ may be all rounding.
inline constexpr double kRitzValueRounding = 64 * kEpsilon;
// A unit vector v is null if ‖Bv‖ is below this fraction of ‖B‖. Rounding turns a null vector by up
// to ε·κ towards the least non-null one, where κ ≤ kTrustedCondition, so that ‖Bv‖ is ε·√κ·‖B‖ or
// about 1e-13. This leaves a margin of 100.
inline constexpr double kNullImageLength = kErrorBudget / 10;
// The fraction of ‖G‖ that is added to a projection of G to make it safely positive definite.
inline constexpr double kRefinementShift = 64 * kRitzValueRounding;
// The residual of a converged eigenpair, relative to the largest eigenvalue: that of a dense
// solver.
inline constexpr double kEigenpairResidual = 16 * kEpsilon;

// --- Reading and summarising rows (cpp/data)

// What a residual variance may err by beside the target's own: a tenth of the contract's 1e-13.
inline constexpr double kTargetVarianceError = 1e-14;
// The rounding of a quadratic form in cross-products, relative to the sum of its diagonal terms.
inline constexpr double kQuadraticFormError = 4 * kEpsilon;
// The roundings, in ε, of centring, weighting and reflecting one value, apart from any long sum.
inline constexpr double kRoundingsPerValue = 16;
// The rows for each time that a factor is rounded again on the way: the shortest block of
// `factor_by_qr`, times the pieces that it factors apart.
inline constexpr Index kRowsPerRefactoring = Index{512} * 32;
// A factor has full rank if the estimate of its least singular value is this many times the rank
// threshold. Inverse iteration errs upwards, but seldom by more than a factor of 2.
inline constexpr double kClearIndependence = 1000;
// mean(y²) over the residual variance, up to which all of kTrustedCondition is allowed.
inline constexpr double kLargestTargetToResidual = 1e4;
// The longest sum over rows that LAPACK is given: `factor_by_qr` takes them in blocks.
inline constexpr Index kLongestRowSum = 4096;

// --- The direct solver (cpp/solvers/direct)

// The radius of the largest disc, in largest variances. A larger one would save few vectors, and
// the map to the unit disc would lose the variances' digits.
inline constexpr double kLargestDiscRadius = 64;
// The backward error of a dense eigenproblem or SVD, relative to the norm of the matrix.
inline constexpr double kDecompositionError = 8 * kEpsilon;
// An SVD, or each tier of one, is given this fraction of the trusted condition number. The rest is
// for the rounding of the factor, and for the other tiers.
inline constexpr double kSvdConditionFraction = 0.25;
// A dependency's mean counts as zero within this many of its roundings.
inline constexpr double kNullMeanRoundings = 4;
// Eigenvalues of cross-products keep a digit above this fraction of the largest, times the side.
inline constexpr double kResolvedEigenvalue = 16 * kEpsilon;
// The tangent of the largest rotation of a null space that can be put down to rounding.
inline constexpr double kLargestNullRotation = 0.01;

// --- The Krylov solver (cpp/solvers/krylov)

// Dropping the coupling ZᵀÃ changes Ã by that much, so it must be no more than Ã's rounding.
inline constexpr double kDroppedCoupling = 8 * kEpsilon;
// How far a Ritz vector in features may be from its true direction, in roundings.
inline constexpr double kRitzVectorRoundings = 1e4;
// What rounding may add to a lifted vector, as a fraction of its length, before the pairs are
// refined and after. The weights magnify the first by up to the harmless condition number. The
// second is a bound that does not count the correction, and is far from sharp.
inline constexpr double kPlainLiftError = kErrorBudget / kHarmlessCondition;
inline constexpr double kRefinedLiftError = kRelativeAccuracy;
// The same for the cosine between a vector's parts inside and outside the rows' span, once refined.
inline constexpr double kRefinedLiftCosine = kErrorBudget / 10;
// The mean of centred features is zero to within this many of its roundings.
inline constexpr double kZeroMeanRoundings = 4;
// The rounding in a vector's coordinates along the Lanczos vectors, as a fraction of its length.
inline constexpr double kLanczosCoordinateRounding = 32 * kEpsilon;
// How much longer than a vector the two terms may be that it is kept as the difference of.
inline constexpr double kMostMeanCancellation = 16;
// A column whose variance is below this fraction of ‖G‖ could pass for part of the null space.
inline constexpr double kLeastVisibleVariance = 1 / (kTrustedCondition * kTrustedCondition);
// A tuned search stops where half a decade of l2 gains a thousandth of the loss. A column with this
// fraction of the median variance still shows by then, if it explains a few per cent of the loss.
inline constexpr double kSmallestTunedColumn = 0.01;
// A column with so few entries, like a rare word, may be small by chance and predicts few rows.
inline constexpr Index kMostEntriesOfRareColumn = 4;
// Points inside the spectrum at which the error of an oscillating filter is probed.
inline constexpr Index kInteriorProbes = 16;
// Lanczos's steps round this many times as much as cross-products do.
inline constexpr double kLanczosRoundings = 4;
// The relative residual of M's top eigenvector. The eigenvalue errs by its square.
inline constexpr double kTopVectorResidual = 1e-8;

// --- Scoring (cpp/scoring)

// An oscillating filter is hardest to approximate just before its wave has decayed to the error
// budget. A run that is shorter by this ratio leaves a wave only three times as large.
inline constexpr double kStepRatioBetweenExtremes = 1.05;
// The wave's frequency goes with the root of the rate, and a higher rate may also damp it sooner.
inline constexpr double kRateRatioBetweenExtremes = 2;
// What a Chebyshev series may leave out, relative to the least loss on its interval.
inline constexpr double kStepInterpolationError = 0.3 * kErrorBudget;
// The rounding in the values that it is made from, relative to the targets' size.
inline constexpr double kLossRounding = 3e-15;
// Values whose deviation is at most this, relative to their mean, differ by rounding alone.
inline constexpr double kConstantDeviation = 8 * kEpsilon;
// The rounding error of a filter factor. A form that magnifies it past the budget is not used.
inline constexpr double kFilterFactorError = 8 * kEpsilon;
// The rounding of a sum, relative to the sum of its terms' sizes.
inline constexpr double kRidgePathRounding = 16 * kEpsilon;
// Chebyshev nodes for each interval of log T.
inline constexpr Index kChebyshevNodes = 24;
// A series has converged if at least this many of its last terms are negligible together.
inline constexpr Index kNegligibleChebyshevTerms = 3;

// --- Leaving rows out (cpp/validation/leave_out)

// The contract grants a prediction about 5e-14 of the targets' size, which is the integrand's.
inline constexpr double kContourTolerance = 4 * kEpsilon;
// The limit κ → 0, where rows of leverage 1 give 0/0, is taken at this fraction of M's least
// non-zero eigenvalue. That is a rounding of the least Cᵢᵢ that is not zero.
inline constexpr double kVanishingPenalty = 1e-45;
// A refit works from a factorisation much like this one. It is no more accurate unless leaving the
// fold out magnifies the error in U by more than this.
inline constexpr double kHarmlessMagnification = 3;
// Unless the error in U is below this, a refit may find structure that this factorisation has lost.
inline constexpr double kLargestHarmlessLoss = 1e-8;
// Under a penalty κ no eigenvalue of I − H is below κ/(κ + the largest variance). Up to this ratio
// of the two, a U that is not orthonormalised will do. It is a digit short of what a fit may have,
// since here the error of each single row counts.
inline constexpr double kLeaveOutCondition = kTrustedCondition / 10;
// Beyond this leverage, 1 − leverage is not taken by subtraction.
inline constexpr double kHighLeverage = 0.9;
// A unit vector lies in the span of U if its distance from it is within this multiple of U's error.
inline constexpr double kSpanErrorMargin = 16;
// The error in U's span that orthogonality does not show.
inline constexpr double kLeastSpanError = 32 * kEpsilon;

}  // namespace ridgeleap
