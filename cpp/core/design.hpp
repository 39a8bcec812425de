// Rows to be scored, in a model's coordinates.
#pragma once

#include <cstdint>

#include "core/model.hpp"
#include "core/moments.hpp"

namespace ridgeleap {

enum class Loss : std::uint8_t { kSquared, kAbsolute };

// Target k's loss is floors[k] plus the sum of |rows·(coordinates, level) − targets[k]|, squared
// or not. As a sum of squares it cannot cancel or go negative.
struct Design {
  Matrix rows;
  Matrix targets;
  Vector floors;
  Vector variances{};  // of the targets; squared designs have them
  bool upper = false;  // the rows are zero below the diagonal
};

// Rotates a squared design into an upper triangle, which takes half the work to apply, if it will
// be applied to enough vectors to repay that.
void make_upper(Design& design, Index vectors);

// For the squared loss, with about as many rows as the model has coordinates. `centre` is that of
// the training rows.
Design squared_design(const Rows& rows, const Basis& basis, const Centre& centre);
Design squared_design(const Moments& moments, const Basis& basis, const Centre& centre);
Design training_design(const Model& model);

// For the absolute loss of some rows out of a set that weighs `total_weight`.
Design absolute_design(const Rows& rows, double total_weight, const Basis& basis,
                       const Centre& centre);

}  // namespace ridgeleap
