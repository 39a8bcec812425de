// The block Krylov space that holds the loop for some targets.
//
// Every iterate is a combination of (polynomials in the covariance times) the features' mean, the
// starting weights and the targets' covariances, so those are the start block. On the samples' side
// the block is Ã times the first two, and the targets themselves.
#pragma once

#include <map>
#include <mutex>

#include "linalg/lanczos.hpp"
#include "solvers/krylov/deflation.hpp"
#include "solvers/krylov/krylov_error.hpp"

namespace ridgeleap {

// May be shared between threads.
class KrylovSpace {
 public:
  // `weights` has rows of starting weights on a->features(), and `targets` rows of centred targets.
  // A space that is `one_of_many` may give up its basis, and grows it again when it is needed.
  KrylovSpace(std::shared_ptr<const DeflatedRows> a, ConstView weights, Matrix targets,
              bool one_of_many);

  const DeflatedRows& rows() const { return *a_; }
  GramOf gram_of() const {
    return a_->count() < a_->width() ? GramOf::kSamples : GramOf::kFeatures;
  }
  const GramOperator& op() const { return op_; }
  // The least non-zero variance of a column of Ã.
  double least_variance() const { return least_variance_; }

  // The start block has this many vectors of features, the mean first, and then the targets.
  Index n_feature_vectors() const { return 1 + weights_.remainder.rows(); }
  // The former's parts in V.
  Matrix feature_vectors() const { return stacked(a_->mean().remainder, weights_.remainder); }
  // The whole block's coordinates in U, with covariances for the targets.
  Matrix deflated_block() const {
    return stacked(stacked(a_->mean().deflated, weights_.deflated), targets_.deflated);
  }

  // These grow the space as far as the stage.
  std::shared_ptr<const RitzPairs> ritz_pairs(Index stage) const;
  std::shared_ptr<const RitzPairs> refined(const RitzPairs& ritz, Index stage) const;
  VectorStore basis(Index stage) const { return grown_to(stage)->lanczos.basis(); }
  // Grows it only until it has this many vectors, which some stage must have had.
  VectorStore leading_vectors(Index count) const;

  // Gives up the basis if the space is one of many and memory is short.
  void release(bool is_needed_soon) const;

 private:
  // A process, counted in the memory that all spaces hold.
  struct Grown {
    BlockLanczos lanczos;
    std::shared_ptr<const Index> counted_values;
  };

  std::shared_ptr<const Grown> grown_to(Index stage) const;

  std::shared_ptr<const DeflatedRows> a_;
  DeflatedRows::Split weights_, targets_;
  bool one_of_many_;
  GramOperator op_;
  double least_variance_ = kInfinity;

  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Grown> grown_;
  mutable std::map<Index, std::shared_ptr<const RitzPairs>> known_pairs_;
};

}  // namespace ridgeleap
