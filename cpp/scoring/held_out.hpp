// The rows that a fold's models are scored on, in those models' working features.
#pragma once

#include "base/lazy.hpp"
#include "data/row_set.hpp"

namespace ridgeleap {

// May be shared between threads.
class HeldOut {
 public:
  explicit HeldOut(RowSet set) : set_(std::move(set)) {}

  Index n_targets() const { return set_.rows ? set_.rows->targets.cols : summary().targets().cols; }

  // Whether they came with a summary. Otherwise they came as rows.
  bool is_summarised() const { return set_.summary != nullptr; }
  const CovarianceFactor& summary() const {
    return set_.summary ? *set_.summary
                        : summary_.get([&] { return summarise(*set_.rows, nullptr); });
  }
  const Rows& rows() const { return set_.rows.value(); }
  // The rows with only some of their targets.
  Rows rows(Range targets) const {
    Rows some = rows();
    some.targets = some.targets.cols_in(targets);
    return some;
  }

 private:
  RowSet set_;
  Lazy<CovarianceFactor> summary_;
};

}  // namespace ridgeleap
