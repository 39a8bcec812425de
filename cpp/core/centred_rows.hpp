// Products with centred features that are never formed.
#pragma once

#include "core/centre.hpp"

namespace ridgeleap {

// X − 1·centreᵀ, without weights.
class CentredRows {
 public:
  CentredRows(const Rows& rows, Centre centre);

  Index count() const { return rows_.count(); }
  Index width() const { return rows_.width; }
  const Centre& centre() const { return centre_; }

  // Each row of `vectors` has one entry per feature; each row of the result, one per sample.
  Matrix times(ConstView vectors) const;
  // The other way round.
  Matrix transposed_times(ConstView vectors) const;

 private:
  Matrix dense_times(ConstView vectors) const;
  Matrix dense_transposed_times(ConstView vectors) const;
  void sparse_times(ConstView vectors, View out) const;
  void sparse_transposed_times(ConstView vectors, View out) const;

  Rows rows_;
  Centre centre_;
  Index entries_;
  bool shifted_sparse_ = false;  // then only the remainder is left to subtract
};

}  // namespace ridgeleap
