// The inner loops, compiled once per instruction set from kernels.cpp and chosen at run time.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ridgeleap {

using Index = std::ptrdiff_t;

// A panel holds kPanel candidates side by side, one row per mode. Each run of kGroup candidates
// shares a learning rate.
inline constexpr Index kGroup = 8;
inline constexpr Index kPanel = 32;
// Columns of a block that stay in the second-level cache during its cross-products.
inline constexpr Index kBand = 240;

// Rows of a padded block are a whole number of kGroup values long, with zeros in the padding.
struct Block {
  double* data;
  Index rows, cols, stride;
};

// A value for each row, or with a step of 0 the same for all.
struct PerRow {
  const double* values;
  Index step;
};

// A row-major matrix that a kernel only reads.
struct Operand {
  const double* data;
  Index rows, cols, stride;
  bool upper = false;  // zero below the diagonal
};

// Memory that the caller will read next, for a kernel to fetch while it computes. Stretch k lies
// k strides from `data`, or positions[k] strides if those are given.
struct Upcoming {
  const std::byte* data = nullptr;
  Index bytes = 0;  // in each stretch
  Index stretches = 1, stride = 0;
  const Index* positions = nullptr;
};

// Compressed sparse rows, of which those at `positions` are meant, or all if that is null.
struct SparseOperand {
  const std::int64_t* starts;
  const std::int32_t* columns;
  const double* values;
  const Index* positions;
  Index begin, end;
};

// The bases 1 − 2·rate·eigenvalue of the powers, with their logarithms from `log_bases`.
struct Bases {
  const double* eigenvalues;
  const double* logs;
  Index size;
  double rate;
};

struct MomentumRule {
  double beta = 0;
  bool nesterov = false;
};

// For each eigenvalue x = 2ημ, r, the velocity and φ, padded with zeros to a multiple of kPanel.
struct ModeStates {
  const double* x;
  double *residual, *velocity, *filter;
  Index size;
};

// Roots of a secular equation, each as an offset from its nearer pole so that no digit is lost.
struct SecularRoots {
  double* origins;
  double* offsets;
  Index begin, end;  // those to work on; `begin` is a multiple of kGroup, and so is any inner `end`
};

struct Kernels {
  const char* name;
  Index lanes;  // doubles in a vector

  // log₂|1 − 2·rate·eigenvalue|, accurate for tiny rates.
  void (*log_bases)(const double* eigenvalues, Index size, double rate, double* logs);
  // residual = base^steps and filter = 1 − base^steps, for one step count.
  void (*powers)(Bases bases, double steps, bool odd, double* residual, double* filter);
  // The same for whole groups of step counts and ascending eigenvalues, into panels. `odd` is 0 or
  // 1, and `residual` may be null.
  void (*panel_powers)(const Bases& bases, const double* steps, const double* odd, Index count,
                       double* residual, double* filter);
  // A step of descent for each multiplier of the rate.
  void (*take_steps)(MomentumRule rule, const double* multipliers, Index count, ModeStates modes);
  // (r, v) += E·(r, v). `map` holds the entries of each mode's 2 × 2 matrix E, in four runs of
  // `padded` values, which is a multiple of kGroup.
  void (*leap)(const double* map, Index padded, ModeStates modes);
  // Copies out r and φ. The smaller of the two is the more accurate, and gives the other. NaN,
  // which an overflow leaves, becomes infinity.
  void (*read_factors)(ModeStates modes, double* residual, double* filter);
  // doubled = 2E + E².
  void (*double_leap)(const double* map, Index padded, double* doubled);
  // Row j of `out` is filter·limit[j] + residual·start[j]; `start` may be null.
  void (*blend)(const double* filter, const double* limit, const double* residual,
                const double* start, Index rows, double* out);
  // out = left·panel.
  void (*panel_product)(Operand left, const double* panel, double* out);
  // Add the column sums of (left·panel − target)², or of its absolute value, to `sums`.
  void (*squared_residuals)(Operand left, const double* panel, const double* target, double* sums);
  void (*absolute_residuals)(Operand left, const double* panel, const double* target, double* sums);

  // Roots of 1 + Σ z²/(pole − μ) for strictly ascending poles and non-zero z.
  void (*secular_roots)(const double* poles, const double* z, Index size, SecularRoots roots);
  // Overwrites those entries of z, so that the computed roots are exact. It reads all the roots.
  void (*match_z_to_roots)(const double* poles, double* z, Index size, SecularRoots roots);
  // For such a z: unit eigenvectors as rows of `vectors`, and their products with z.
  void (*secular_vectors)(const double* poles, const double* z, Index size, SecularRoots roots,
                          Block vectors, double* along_z);

  // Over a padded block: mean = Σ share·row, then row = (row − mean)·scale, and squares = Σ row².
  void (*centre_block)(Block block, PerRow shares, PerRow scales, double* mean, double* squares);
  // to = (from − shift)ᵀ with a shift per column, or none if that is null. Any further columns of
  // `to` get zeros.
  void (*copy_transposed)(Operand from, const double* shift, Block to);
  // sums += leftᵀ·right, or its upper triangle when both start at the same place. All three are
  // padded, and `sums` has room for a whole number of kGroup rows. `left` should be one band.
  void (*add_cross_products)(Block left, Block right, Block sums, Upcoming upcoming);
  // out += factor·left·right, and factor·left·rightᵀ, where one has few rows. None is padded.
  void (*add_thin_product)(Operand left, Operand right, double factor, Block out);
  void (*add_thin_inner_products)(Operand left, Operand right, double factor, Block out);
  // y += A·x, where A is symmetric and `upper` holds the first rows of its upper triangle. The
  // other rows of the triangle count as zero.
  void (*add_symmetric_product)(Block upper, const double* x, double* y);
  // Householder QR of a padded block's first `count` columns, applied to the rest too. `work` has
  // room for a column.
  void (*triangularise)(Block block, Index count, double* work);

  // Products of a sparse matrix, and of its transpose, with 2, 4 or 8 vectors side by side.
  // `samples` has a row for each of begin..end.
  void (*gather_rows)(SparseOperand rows, Index abreast, const double* features, double* samples);
  void (*scatter_rows)(SparseOperand rows, Index abreast, const double* samples, double* features);

  // out = Σ coefficient_k·T_k(x).
  void (*chebyshev)(const double* coefficients, Index terms, const double* x, Index size,
                    double* out);
};

}  // namespace ridgeleap
