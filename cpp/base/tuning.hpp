// The speed policy: thresholds that choose between ways of getting the same answer. Any value here
// is safe, in that the result stays within the accuracy of accuracy.hpp. Costs are in flops of a
// dense matrix product.
#pragma once

#include "base/accuracy.hpp"

namespace ridgeleap {

// Of an m × k by k × n product.
inline double product_flops(Index m, Index k, Index n) {
  return 2 * static_cast<double>(m) * static_cast<double>(k) * static_cast<double>(n);
}

// Loading, converting and centring one value from memory.
inline constexpr Index kFlopsPerValueRead = 60;

// Adding a product to a place in memory that an index gives.
inline constexpr double kFlopsPerScatteredUpdate = 60;

// Of reducing an n × n covariance to a model. The second term stands for LAPACK's O(n²) stages,
// which run far below the speed of a product, and the third for allocations.
inline double factoring_flops(Index n) {
  const auto size = static_cast<double>(n);
  return square(size) * (4 * size + 3000) + 1e5;
}

// The most doubles that are kept only to save computing them again: 1 GiB.
inline constexpr Index kCachedValues = Index{1} << 27;

// --- Folds

// Children to a node of the tree of row blocks. Up to this many folds merge their blocks directly.
inline constexpr Index kTreeFanOut = 8;
// A merge is bound by memory, and takes as long as the cross-products of this many rows.
inline constexpr Index kRowsPerMerge = 16;

// A fold keeps about this many matrices of its side: reflectors, eigenvectors and a residual form.
inline constexpr Index kMatricesPerFold = 4;
// Folds that are kept however large they are, since making one again would take longest then.
inline constexpr Index kFewestKeptFolds = 10;
// For each feature: a few Newton steps of a tridiagonal solve, each a chain of divisions.
inline constexpr double kFlopsPerTopEigenvalue = 1500;
// What a penalty costs at the loop's limit, which needs no eigenvectors of M, beside one that does.
inline constexpr double kConvergedCostFraction = 1.0 / 50;

// About the size of a model that is grown from one target, for guessing what its work costs.
inline constexpr Index kSmallModelSize = 64;

// --- The choice of solver

// Features per row up to which the covariance is factored. Beyond it the kernel is the smaller
// matrix by enough to pay for the change of basis.
inline constexpr double kWidestDirectShape = 1.25;
// Sides of a matrix to be diagonalised. Past the first, which takes a minute and 2 GiB, products
// with X are the only way; past the second they are the faster way for a sparse X.
inline constexpr Index kLargestDenseSide = 8192;
inline constexpr Index kLargestSparseSide = 2048;
// A tuned search's Krylov space for a few targets: its steps, and its size in all.
inline constexpr double kTypicalLanczosSteps = 100;
inline constexpr Index kTypicalKrylovSize = 250;
// The largest fraction of X that is not zero for such a search.
inline constexpr double kDensestTunedByProducts = 0.1;
// Rows times features past which a sparse X is not left to the wide solver, whose QR is dense.
inline constexpr Index kMostSparseWideCells = Index{1} << 23;

// --- Wide data

// Large features get coordinates of their own if they hold this many times the rest's variance,
// which would cost the kernel as much of its condition. At most max(rows/4, this allowance) are
// split off; a quarter more coordinates doubles the time of a decomposition.
inline constexpr double kLargeFeatureRatio = 10;
inline constexpr Index kLargeFeatureAllowance = 64;
// Decomposing and scoring a fold, in products of two square matrices of its side. A fold's own
// basis is smaller than that of all the rows, but takes a kernel and the second number of products.
inline constexpr double kProductsPerDecomposition = 4;
inline constexpr double kProductsPerOwnBasis = 1;
// Rows of a kernel that one task copies.
inline constexpr Index kKernelRowsPerTask = 64;
// Held-out rows whose kernel with the training rows is held at once.
inline constexpr Index kKernelRowsAtOnce = 1024;

// --- Threads (cpp/base)

// About the cost of starting a thread.
inline constexpr double kFlopsPerThread = 2e6;
// About the cost of handing work to a thread that is waiting for some.
inline constexpr double kFlopsPerHandover = 1e5;

// --- Linear algebra (cpp/linalg)

// Vectors to a task of a product, a solve or reflections. Each task packs the whole other operand,
// which costs about 20/vectors of its time. The shorter pieces are cut only to employ two threads.
inline constexpr Index kVectorsPerPiece = 192;
inline constexpr Index kFewestVectorsPerPiece = 48;
constexpr Index most_product_pieces(Index count) {
  return std::max(count / kVectorsPerPiece, std::min<Index>(count / kFewestVectorsPerPiece, 2));
}
// The most vectors for which our thin products beat BLAS, given the doubles in one of our vectors,
// and the shortest that repay summing across those.
constexpr Index thickest_thin_product(Index lanes) { return lanes >= 4 ? 12 : 0; }
inline constexpr Index kShortestThinProduct = 32;
// Pivots to a panel of a Cholesky factor, and the side up to which one call to LAPACK is as fast.
inline constexpr Index kCholeskyPanel = 64;
inline constexpr Index kSmallestBlockedCholesky = 384;
// The most columns for which our cross-product kernel beats BLAS, given the doubles in one of its
// vectors. It saves BLAS's packing, which is a large cost only for a narrow block, and BLAS may
// have wider vectors or a better tile than it has.
constexpr Index widest_own_product(Index lanes) { return lanes >= 4 ? 2048 : kGroup; }
// The side of the part of a product that is one call to BLAS. Packing costs about 20/side of its
// time, and the part should fit in the second-level cache.
inline constexpr Index kProductTileSide = 320;
// Reflectors that are applied together as one matrix product, of `count` in all.
constexpr Index reflector_block(Index count) {
  return std::clamp<Index>(count, 1, count < 256 ? 16 : 64);
}
// Columns to a panel of a large QR. One thread factors it, and all apply it to the rest.
inline constexpr Index kQrPanel = 128;
static_assert(kQrPanel % reflector_block(kQrPanel + 1) == 0 &&
                  kQrPanel % reflector_block(kQrPanel * kQrPanel) == 0,
              "a block of reflectors must not straddle two panels");
// The most values for which our unblocked QR stays in the cache: 2 MB.
inline constexpr Index kMostTriangularisedValues = Index{1} << 18;
// The side up to which one call to dstedc is as fast as joining halves here.
inline constexpr Index kLargestLapackTridiagonal = 24;
// Roots of a secular equation to a task.
inline constexpr Index kRootsPerTask = 16 * kGroup;
// The largest Krylov space. Its T takes some ten seconds to diagonalise, and its basis 2 GiB.
inline constexpr Index kMostLanczosVectors = 4096;
inline constexpr Index kMostLanczosValues = Index{1} << 28;
// Steps in the first stage, and the ratio of each stage's to the last's. A lower ratio overshoots
// the size that is needed by less, but T is diagonalised more often.
inline constexpr double kFirstStageSteps = 8;
inline constexpr double kStageGrowth = 1.15;
// What refitting all dependencies on their own features may cost, in QRs of the factor.
inline constexpr Index kMostRefitWork = 32;
// Subspace iteration looks for a top tier with this many vectors more than it has large columns,
// and for this many sweeps. It is tried if all the sweeps together take fewer vectors than columns.
inline constexpr Index kSpareTierVectors = 4;
inline constexpr Index kMostTierSweeps = 12;
// Steps to a panel of the reduction. More make its update a better product, but the corrections
// within the panel, which one thread makes, grow with them.
inline constexpr Index kReductionPanel = 24;
// Rows to a task of the reduction's update, and half the fewest to a task of its product Av. That
// is cut in two from a smaller side, where a half takes several times as long as handing it over.
inline constexpr Index kReductionStrip = 128;
inline constexpr Index kSmallestSharedProduct = 256;
// The side from which the rest of a reduction is left to dsytrd. Above it ours is as fast on one
// thread, and spares folds on several threads from queueing for OpenBLAS's buffers at every step.
inline constexpr Index kSmallestBlockedReduction = 32;
static_assert(kSmallestBlockedReduction > kReductionPanel, "a panel must leave some rows");
// Reading an entry for a matrix-vector product from the last-level cache.
inline constexpr double kFlopsPerCachedRead = 16;
// Entries of each stored vector in one product, so that the other operand's stay in the cache.
inline constexpr Index kStoreTileEntries = 2048;
// Values in a batch of long vectors: enough vectors for a product to run at the processor's speed
// rather than the memory's, in 2 MiB.
inline constexpr Index kBatchValues = Index{1} << 18;

// --- Reading and summarising rows (cpp/data)

// A stored entry of a sparse product, in flops of a dense one: it waits for a cache line.
inline constexpr double kSparseEntryCost = 60;
// Sparse rows are multiplied as dense ones once one feature in this many is full.
inline constexpr Index kFeaturesPerFullColumn = 4;
// Each piece of a transposed sparse product sums into features of its own. It should have this many
// entries for each, to repay clearing and adding them.
inline constexpr Index kEntriesPerSummedFeature = 16;
inline constexpr Index kMostSummedPieces = 32;
// A product of this many entries takes about a millisecond, and is cut in two whatever the above.
inline constexpr Index kEntriesForTwoThreads = Index{1} << 19;
// Rows to a block of cross-products: deep enough to amortise a tile, yet held in the cache.
inline constexpr Index kCovarianceBlockRows = 128;
// The most columns for blocks of that depth. Past them the sums leave the cache, and deeper blocks
// save passes on them. With 4 lanes our kernel would lose more: its strip would leave the cache.
constexpr Index widest_shallow_block(Index lanes) {
  return lanes == 4 ? widest_own_product(lanes) : 512;
}
// One scattered update of a sparse cross-product, in dense flops.
inline constexpr double kSparseFlopCost = 60;
// The fewest rows to a block of tall-skinny QR. Each block factors the triangle again, so it takes
// four rows to a feature, as far as kLongestRowSum allows.
inline constexpr Index kFewestQrRows = 512;
// Rows beyond the features' number that go straight to the pivoted QR. A plain QR before it would
// save no time, and its rounding would add up over the merges of a long stream.
inline constexpr Index kMostRowsPastSquare = 64;

// --- Filters (cpp/filters)

// Factors that one call of `factors` computes for panels: 2 MB. A recurrence starts again with each
// call, so more is better until they leave the cache.
inline constexpr Index kFactorsPerBatch = Index{1} << 18;
// A polynomial of degree 11, and its scaling.
inline constexpr double kFlopsPerPower = 40;
// Eigenvalues whose matrices E are held at once, at 4 kB for each binary digit of T.
inline constexpr Index kModesPerDoubling = 128;
// A product with a 2 × 2 matrix in memory, or its square.
inline constexpr double kFlopsPerLeap = 60;
// Cosine multipliers that share one evaluation of a sine and a cosine.
inline constexpr Index kStepsPerSine = 32;
// Multipliers that are made at a time, and then applied to every eigenvalue from the cache.
inline constexpr Index kStepsPerStretch = 1024;
// Three or four vector operations, which wait on one another.
inline constexpr double kFlopsPerScheduledStep = 10;

// --- Eigenpairs and weights (cpp/spectral)

// The secular equation takes a few divisions for each pair of a root and a pole.
inline constexpr double kFlopsPerSecularTerm = 200;
// A group is cut at this many vectors, so that threads and interrupts get a turn. Finding its modes
// again then adds a twentieth at most.
inline constexpr Index kVectorsPerPenaltyGroup = 2048;
// Step counts of one run whose factors are computed together.
inline constexpr Index kStepsPerFactorsCall = 512;

// --- The direct solver (cpp/solvers/direct)

// For each entry of an eigenvector matrix: the O(n²) stages of a dense eigenproblem, and those of a
// rank-one update by the secular equation.
inline constexpr double kFlopsPerEigenvectorEntry = 1000;
inline constexpr double kFlopsPerSecularEntry = 120;
// For each entry of a rational Krylov vector: its part of a tridiagonal solve and product, and of
// the small calls around them. It is measured on tuned searches, whose later grids often ask for
// more.
inline constexpr double kFlopsPerRationalEntry = 2500;
// The most doubles in the models that one fold keeps for its targets one by one.
inline constexpr Index kMostGroupedValues = kCachedValues / 8;
// Columns up to which LAPACK's SVDs are as fast as the tiered one.
inline constexpr Index kLargestLapackSvd = 48;
// Dependencies up to which finding each one costs less than an SVD that may prove too coarse.
inline constexpr Index kFewDependencies = 32;
// A sketch uses eigenvectors up to this side, and from one target for so many entries of the
// covariance, since each target takes a hundred tridiagonal solves without them.
inline constexpr Index kLargestExactSketch = 256;
inline constexpr Index kEntriesPerSketchedTarget = 5000;
// Features up to which no subspace is small enough to pay, so the eigenvectors come at once.
inline constexpr Index kNeverCompressed = 64;
// They also do with a target for this many features, which are then rotated once and not twice.
inline constexpr Index kFeaturesPerRotatedTarget = 2;
// The fraction of a disc's margins that a compressed model does without, so that later requests
// which go a little further are met too.
inline constexpr double kSpareDiscMargin = 0.25;

// --- The Krylov solver (cpp/solvers/krylov)

// The most columns to deflate. They are held dense, in no more values than twice X's own or the
// second number, and each step of the iteration costs their number squared for each row.
inline constexpr Index kMostLargeColumns = 256;
inline constexpr Index kLargeColumnValues = Index{1} << 24;
// An eigenvalue is deflated if it is this many times those outside the iterated subspace. Its
// vector's error falls by that factor at each step, and so to nothing in the given number of steps.
inline constexpr double kDeflatedSeparation = 8;
inline constexpr int kMostDeflationSteps = 24;
// A column stands out from the bulk at this many times its variance. On Zipf's law, a quarter of
// kMostLargeColumns do.
inline constexpr double kAboveBulk = 4;
// Leaving out the empty columns takes a copy of X, which pays if one in this many is empty.
inline constexpr Index kFeaturesPerEmptyColumn = 8;
// Targets to a space. With the mean they fill a width of the sparse kernels, and the space's own
// costs, which grow as the square and cube of its width, stay near those of the products.
inline constexpr Index kTargetsPerKrylovSpace = 3;
// Stages in a row that may leave a space ill-conditioned, and no better, before it is given up.
inline constexpr int kMostStalledStages = 4;
// The values that the bases of many targets' spaces may hold in this process, 64 MiB, and half as
// much again for those that are about to be used. A search visits the spaces in a cycle, so the
// first to come stay: evicting the oldest would keep none until its next turn.
inline constexpr Index kKeptBasisValues = Index{1} << 23;

// --- Scoring (cpp/scoring)

// Targets whose residuals are held at once while they are pooled.
inline constexpr Index kTargetsPerPoolingBlock = 256;
// Nodes crowd towards the disc's edge, so eigenvalues beyond this fraction of it stay as they are.
inline constexpr double kInterpolatedFractionOfDisc = 0.99;
// The mean lifts one eigenvalue above the rest. Up to this many are tried as nodes of their own.
inline constexpr Index kMostUpperOutliers = 2;
// Interpolation repays its own product if it saves one mode in this many.
inline constexpr Index kModesPerSavedMode = 4;
// Interpolating a loss and writing it out.
inline constexpr double kFlopsPerWrittenLoss = 150;
// Ridge solutions in one product. They also repay finding a penalty's modes, where that is needed.
inline constexpr Index kLimitsPerProduct = 256;
// The most coordinates of held-out rows that are held at once: 16 MB.
inline constexpr Index kProjectedValues = Index{1} << 21;
// A form of rows is read once for each panel, so it should stay in the cache: 1 MB.
inline constexpr Index kRowFormValues = Index{1} << 17;
// Each form of rows finds every penalty's modes again, which this many rows repay.
inline constexpr Index kFewestRowsPerForm = 1024;
// Features per coordinate from which projecting rows, and then summarising them, is the faster
// order.
inline constexpr Index kFeaturesPerProjectedCoordinate = 3;
// Targets between two looks for an interrupt.
inline constexpr Index kTargetsPerCheckpoint = 64;
// Settings per mode from which writing out a form for each target costs less than blending would.
inline constexpr Index kSettingsPerModeForFilterForms = 4;
// The most values in all targets' filter forms together: 32 MB.
inline constexpr Index kMostFilterFormValues = Index{1} << 22;
// Pooling costs as much as scoring about this many vectors for each target and each mode.
inline constexpr Index kVectorsToPoolForm = 10;
// The rational nodes are seldom far fewer than this many modes.
inline constexpr Index kFewestInterpolatedModes = 24;
// A filter's cost for each mode, over all settings, that repays finding the nodes' weights. It is
// that of 128 powers.
inline constexpr double kFilterFlopsToInterpolate = 5120;
// Below this many columns a triangle saves no whole tile of the product.
inline constexpr Index kNarrowestTriangularForm = 16;
// QR costs what the triangle saves on this many vectors for each column of the form.
inline constexpr Index kVectorsPerTriangularisedColumn = 5;
// And on this many for each target that it rotates along.
inline constexpr Index kVectorsPerTriangularisedTarget = 12;
// The QR that pools targets is repaid if it leaves fewer than one in this many, for a few
// penalties.
inline constexpr Index kTargetsPerPooledTarget = 4;
// The ridge path's divisions and passes over memory cost as much as this many rows of a product.
inline constexpr Index kRidgePathOverheadRows = 60;
// Vectors of predictions in one product: enough for BLAS's full speed, and 1 MB for 1,024 rows.
inline constexpr Index kPredictionsPerProduct = 128;
// Step counts whose factors are computed together, for a task that then scores them.
inline constexpr Index kStepsPerPredictionTask = 256;
// Rows per column from which QR shortens a form by enough to repay itself.
inline constexpr double kTallestUnreducedForm = 1.25;
// Targets whose partial fractions are held at once: enough for BLAS's full speed.
inline constexpr Index kTargetsPerRidgePathBlock = 128;
// Over this much of log T the coefficients of exp(−T) fall by 1e-14 within the nodes.
inline constexpr double kLogStepsPerInterval = 1.8;
// Requested counts in an interval that repay its nodes and its series.
inline constexpr Index kWorthInterpolating = 2 * kChebyshevNodes;

// --- Leaving rows out (cpp/validation/leave_out)

// A larger disc, in lengths of the interval, would save no nodes and might overflow.
inline constexpr double kWidestDisc = 8;
// Elementwise products that are gathered for one matrix product.
inline constexpr Index kProductsAtOnce = 64;
// Held-out rows times targets that are solved together, so that their sums stay in the cache.
inline constexpr Index kLeaveOutBatch = 128;
// Penalties, or step counts, that are taken in one pass over U. It bounds the memory for long axes.
inline constexpr Index kSettingsPerPass = 1024;
// A complex exponential, with its sine and cosine.
inline constexpr double kFlopsPerComplexPower = 2000;
// What a multiplication in a fold's elimination costs, since it is no matrix product.
inline constexpr double kFlopsPerElimination = 100;
// Rows that are projected together: enough for a product's full speed, and few enough for the
// cache.
inline constexpr Index kProjectedRows = 128;

}  // namespace ridgeleap
