// Converged squared losses as rational functions of the penalty, at O(size) for each target.
//
// With a free intercept the limit is wᵢ = cᵢ/(sᵢ + λ), so a loss is a sum of terms over
// (sᵢ + λ)(sⱼ + λ). Partial fractions collect those on the single poles, once for every λ.
#pragma once

#include <optional>

#include "core/design.hpp"

namespace ridgeleap {

class RidgePath {
 public:
  RidgePath(const Model& model, const Design& design);

  // Whether it applies, and repays its making.
  static bool suits(const Model& model, Index penalties);

  // One per target, or nothing where the terms cancel too much.
  std::optional<Vector> losses(double l2, Range targets) const;

 private:
  Vector variances_;  // those that are not zero
  bool singular_;
  Matrix numerators_;  // a row per target: the factors of sᵢ/(sᵢ + λ), and then of its square
  Vector constants_, roundings_;
};

}  // namespace ridgeleap
