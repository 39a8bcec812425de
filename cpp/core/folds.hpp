// Fits from rows and moments, and K-fold fits from one reading of the rows.
#pragma once

#include <optional>

#include "core/model.hpp"
#include "core/moments.hpp"
#include "core/row_space.hpp"

namespace ridgeleap {

// Rows to score, their moments, or both.
struct HeldOut {
  std::optional<Rows> rows;
  std::shared_ptr<const Moments> moments;
};

struct Fold {
  std::shared_ptr<const Fit> fit;
  HeldOut held_out;
};

struct Folds {
  std::vector<Fold> folds;
  std::shared_ptr<const Fit> whole;  // on all training rows
};

Moments moments_of(const Rows& rows);
Moments merged(std::span<const Moments* const> parts);

std::shared_ptr<const Fit> dense_fit(const Rows& rows, const FitOptions& options);
std::shared_ptr<const Fit> dense_fit(const Moments& moments, const FitOptions& options);

// The fit runs on one thread. Meanwhile the held-out rows are projected on `space`, unless it is
// null, and with `summarised` their moments may be taken.
Fold holdout(const Rows& rows, const Rows& held_out, const RowSpace* space, bool summarised,
             const FitOptions& options);

// Holds out each of `parts` in turn and trains on the others. Together they list every row once.
Folds partition(const Rows& rows, const std::vector<Indices>& parts, const FitOptions& options);

}  // namespace ridgeleap
