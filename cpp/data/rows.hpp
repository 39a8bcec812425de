// The caller's data where it lies, read a block at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "linalg/blas.hpp"

namespace ridgeleap {

enum class Scalar : std::uint8_t { kF64, kF32, kI64, kI32, kI16, kI8, kU64, kU32, kU16, kU8 };

// Strides are in bytes and need not be positive or aligned.
struct Dense {
  const std::byte* data;
  Index row_stride, column_stride;
  Scalar scalar;
};

// Compressed rows whose columns ascend without repeats.
struct Sparse {
  std::span<const std::int64_t> starts;
  std::span<const std::int32_t> columns;
  Span values;

  Range entries(Index row) const { return {starts[row], starts[row + 1]}; }
};

// The arrays of a Sparse that the core has made.
struct SparseStorage {
  std::vector<std::int64_t> starts{0};
  std::vector<std::int32_t> columns;
  Vector values;

  void add(Index column, double value) {
    columns.push_back(static_cast<std::int32_t>(column));
    values.push_back(value);
  }
  void end_row() { starts.push_back(std::ssize(values)); }
  Sparse view() const { return {starts, columns, values}; }
};

// Features, targets and weights of some rows. Columns are numbered features first.
struct Rows {
  std::variant<Dense, Sparse> features;
  Index n_stored = 0;  // rows in the arrays
  Index n_features = 0;
  ConstView targets{};
  Span weights{};                           // empty: all 1
  std::shared_ptr<const Indices> subset{};  // null: every stored row
  Span noise{};   // the rounding error that computed features carry; empty for the user's own
  Span scales{};  // factors that dense features are multiplied by as they are read; may be empty
  std::shared_ptr<const void> owner{};

  // A view of `features`, whose rows are samples, or columns are when `transposed`.
  static Rows of(ConstView features, ConstView targets = {}, bool transposed = false);

  Index count() const { return subset ? std::ssize(*subset) : n_stored; }
  Index columns() const { return n_features + targets.cols; }
  Index position(Index row) const { return subset ? (*subset)[row] : row; }
  double weight(Index row) const { return weights.empty() ? 1 : weights[position(row)]; }
  double total_weight(Range rows) const;
  const Sparse* sparse() const { return std::get_if<Sparse>(&features); }
  // Stored feature values in these rows.
  Index entries() const;

  // Where a block of features lies, if its rows are stretches of memory.
  Upcoming memory_of(Range rows, Range columns) const;

  Rows select(const Indices& rows) const;
  Rows select(Range rows) const;

  // out = values − shift for a block. `shift` is indexed by column.
  void load(Range rows, Range columns, Span shift, View out) const;
};

// The same sparse rows less `shift`. Columns with a non-zero shift become full.
Rows subtract_from_sparse(const Rows& rows, Span shift);

}  // namespace ridgeleap
