#include "solvers/krylov/krylov_space.hpp"

#include <atomic>

#include "base/trace.hpp"
#include "base/tuning.hpp"

namespace ridgeleap {

namespace {

std::atomic<Index> values_in_bases = 0;

// Adds to the count for as long as the result lives.
std::shared_ptr<const Index> counted(Index values) {
  values_in_bases += values;
  return {new Index(values),
          [](const Index* own) { values_in_bases -= *std::unique_ptr<const Index>(own); }};
}

}  // namespace

KrylovSpace::KrylovSpace(std::shared_ptr<const DeflatedRows> a, ConstView weights, Matrix targets,
                         bool one_of_many)
    : a_(std::move(a)),
      targets_(a_->split_targets(std::move(targets))),
      one_of_many_(one_of_many),
      op_{[a = a_](ConstView vectors) { return a->matvec(vectors); },
          [a = a_](ConstView vectors) { return a->rmatvec(vectors); }} {
  if (weights.rows > 0) weights_ = a_->split(weights);
  if (gram_of() == GramOf::kSamples) {
    std::swap(op_.matvec, op_.rmatvec);
    op_.both = [a = a_](ConstView vectors) { return a->kernel_times(vectors); };
  }
  for (const double variance : a_->column_variances()) {
    op_.least_norm = std::max(op_.least_norm, variance);
    if (variance > 0) least_variance_ = std::min(least_variance_, variance);
  }
}

// Grows a copy outside the lock, so that neither an interrupt nor a fork can leave half a step.
std::shared_ptr<const KrylovSpace::Grown> KrylovSpace::grown_to(Index stage) const {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const Grown> known = grown_;
  lock.unlock();
  if (known && known->lanczos.stages() > stage) return known;

  const auto start_block = [&] {
    return gram_of() == GramOf::kFeatures
               ? stacked(feature_vectors(), a_->rmatvec(targets_.remainder))
               : stacked(a_->matvec(feature_vectors()), targets_.remainder);
  };
  BlockLanczos lanczos = known ? known->lanczos : BlockLanczos(op_, start_block());
  while (lanczos.stages() <= stage) lanczos.add_stage();
  const Index values = one_of_many_ ? lanczos.basis().size() * lanczos.basis().length() : 0;
  known = std::make_shared<const Grown>(Grown{std::move(lanczos), counted(values)});
  lock.lock();
  if (!grown_ || grown_->lanczos.stages() <= stage) grown_ = known;
  return known;
}

VectorStore KrylovSpace::leading_vectors(Index count) const {
  for (Index stage = 0;; ++stage) {
    VectorStore vectors = basis(stage);
    if (vectors.size() >= count) return vectors;
  }
}

void KrylovSpace::release(bool is_needed_soon) const {
  const std::scoped_lock lock(mutex_);
  if (!one_of_many_ || !grown_) return;
  const bool fits = is_needed_soon
                        ? values_in_bases - *grown_->counted_values <= kKeptBasisValues * 3 / 2
                        : values_in_bases <= kKeptBasisValues;
  if (!fits || !take_shortcut("krylov: kept bases")) grown_ = nullptr;
}

std::shared_ptr<const RitzPairs> KrylovSpace::ritz_pairs(Index stage) const {
  std::unique_lock lock(mutex_);
  if (known_pairs_.contains(stage)) return known_pairs_[stage];
  lock.unlock();
  auto pairs = std::make_shared<const RitzPairs>(grown_to(stage)->lanczos.ritz_pairs(stage));
  lock.lock();
  if (!one_of_many_) known_pairs_[stage] = pairs;
  return pairs;
}

std::shared_ptr<const RitzPairs> KrylovSpace::refined(const RitzPairs& ritz, Index stage) const {
  note_that_ran("krylov: refined by SVD");
  return std::make_shared<const RitzPairs>(
      gram_of() == GramOf::kFeatures
          ? refine_by_svd(ritz, basis(stage), op_, targets_.remainder, n_feature_vectors())
          : refine_by_svd(ritz, basis(stage), op_, feature_vectors(), 0));
}

}  // namespace ridgeleap
