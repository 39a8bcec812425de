// The decompositions of a search's folds, for searches of the same features with other targets.
// Thousands of targets are searched a batch at a time, and the covariance of the features is the
// same for every batch.
#pragma once

#include <map>
#include <mutex>

#include "base/lazy.hpp"
#include "base/tuning.hpp"
#include "linalg/tridiagonal.hpp"

namespace ridgeleap {

// May be shared between threads.
class SharedReductions {
 public:
  // Where to keep that of a fold, whose side is given. Null once the first few fill their memory.
  std::shared_ptr<const Lazy<Reduction>> of_fold(Index fold, Index side) {
    if (fold * side * side > kCachedValues / 2) return nullptr;
    const std::scoped_lock lock(mutex_);
    auto& kept = by_fold_[fold];
    if (!kept) kept = std::make_shared<const Lazy<Reduction>>();
    return kept;
  }

 private:
  std::mutex mutex_;
  std::map<Index, std::shared_ptr<const Lazy<Reduction>>> by_fold_;
};

}  // namespace ridgeleap
