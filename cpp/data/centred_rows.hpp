// Products with centred features that are never formed.
#pragma once

#include <array>

#include "data/mean.hpp"

namespace ridgeleap {

// A matrix of `width` columns, with those of `matrix` in the listed places and zeros elsewhere.
Matrix spread_columns(ConstView matrix, const Indices& columns, Index width);

// X − 1·centreᵀ, without weights. A dense X is centred a tile at a time. A sparse one stays sparse,
// as (X − 1·cᵀ)v = Xv − (c·v)·1. That would cancel in a column whose mean dwarfs its spread, so the
// centre's shift, which only such columns have, is subtracted from a copy of X first.
class CentredRows {
 public:
  CentredRows(Rows rows, SplitMean centre);
  // Of some of the features alone, in the order given.
  CentredRows(const Rows& rows, SplitMean centre, const Indices& features);

  Index count() const { return rows_.count(); }
  Index n_features() const { return picked_.empty() ? rows_.n_features : std::ssize(picked_); }

  // Each row of `vectors` has one entry per feature; each row of the result, one per sample.
  Matrix times(ConstView vectors) const;
  // The other way round.
  Matrix transposed_times(ConstView vectors) const;
  // times(transposed_times(vectors)), which for a sparse X spares rearranging the vectors between.
  Matrix kernel_times(ConstView vectors) const;

 private:
  void shift_if_sparse();
  Matrix dense_times(ConstView vectors) const;
  Matrix dense_transposed_times(ConstView vectors) const;
  // The two sparse products, for up to kGroup vectors. `features` holds them side by side.
  void gather(const Matrix& features, View out) const;
  Matrix scatter(ConstView vectors) const;
  SparseOperand centre_as_row() const;

  Rows rows_;
  SplitMean centre_;
  Indices picked_;  // the features, where they are not all those of `rows_` and it is dense
  Index entries_ = 0;
  bool shifted_sparse_ = false;                  // then only the remainder is left to subtract
  std::array<std::int64_t, 2> centre_starts_{};  // and these make it a sparse row
  std::vector<std::int32_t> centre_columns_;
};

}  // namespace ridgeleap
