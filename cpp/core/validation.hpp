// One search's folds, with the models and designs that its grids have needed so far.
#pragma once

#include <atomic>

#include "core/folds.hpp"
#include "core/losses.hpp"
#include "core/pooled_targets.hpp"
#include "core/weights.hpp"

namespace ridgeleap {

struct Grid {
  Span l2;
  ConstView rates;  // a row per l2
  Span limits;      // of stable rates, per l2
  Span steps;
};

// Scores one grid on each fold's own training rows. It holds small models and nothing else.
class TrainingLosses {
 public:
  explicit TrainingLosses(std::vector<Subspace> subspaces) : subspaces_(std::move(subspaces)) {}

  Index size() const { return std::ssize(subspaces_); }
  Index targets() const { return subspaces_.front().model->targets(); }
  void losses(const Grid& grid, const LossRequest& request, double* out,
              std::atomic<Index>& finished) const;

 private:
  std::vector<Subspace> subspaces_;
};

// Not for use by several threads at once.
class Validation {
 public:
  Validation(Folds folds, Start start);

  Index size() const { return std::ssize(folds_); }
  Index targets() const { return whole_->centre().columns() - whole_->width(); }

  // The rates below which every fold, and the fit on all rows, is stable.
  Vector rate_limits(Span l2) const;
  // Readies the folds' models for the grid.
  void prepare(const Grid& grid);
  // Fills `out`, indexed by fold, l2, rate, steps and output. Counts (fold, l2) pairs in
  // `finished`.
  void losses(const Grid& grid, const LossRequest& request, double* out,
              std::atomic<Index>& finished);
  // For settings from a grid that has been prepared.
  Matrix predictions(Index fold, std::span<const Setting> settings) const;
  TrainingLosses training() const;
  // For refitting on all training rows.
  std::shared_ptr<const Subspace> whole_subspace(std::span<const Setting> settings) const;

 private:
  struct Prepared {
    std::shared_ptr<const Subspace> subspace;
    std::optional<Design> design{};  // squared
    std::optional<PooledTargets> pooled{};
    std::optional<RidgePath> path{};
  };

  template <class Visit>
  void for_each_prepared(const Demand& demand, Visit visit);
  Scoring squared_scoring(Index fold, const LossRequest& request, Index penalties,
                          const StepPlan& plan);

  std::vector<Fold> folds_;
  std::shared_ptr<const Fit> whole_;
  Start start_;
  std::vector<Prepared> prepared_;
};

}  // namespace ridgeleap
