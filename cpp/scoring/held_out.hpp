// The rows that a fold's models are scored on, in those models' working features.
#pragma once

#include "base/lazy.hpp"
#include "spectral/model.hpp"

namespace ridgeleap {

// May be shared between threads. Nothing is computed until it is needed.
class HeldOut {
 public:
  // `given` is in the user's features.
  HeldOut(RowSet given, FeatureMaps maps) : given_(std::move(given)), maps_(std::move(maps)) {}

  const FeatureMaps& maps() const { return maps_; }
  Index n_targets() const {
    return given_.rows ? given_.rows->targets.cols : given_.summary->targets().cols;
  }

  // Whether they came with a summary. Otherwise they came as rows.
  bool is_summarised() const { return set().summary != nullptr; }
  const CovarianceFactor& summary() const {
    return set().summary ? *set().summary
                         : summary_.get([&] { return summarise(rows(), nullptr); });
  }

  const Rows& rows() const { return set().rows.value(); }
  // The rows with only some of their targets.
  Rows rows(Range targets) const {
    Rows some = rows();
    some.targets = some.targets.cols_in(targets);
    return some;
  }

 private:
  const RowSet& set() const {
    return mapped_.get([&] { return to_working_features(maps_, given_); });
  }

  RowSet given_;
  FeatureMaps maps_;
  Lazy<RowSet> mapped_;
  Lazy<CovarianceFactor> summary_;
};

}  // namespace ridgeleap
