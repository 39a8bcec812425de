// Designs whose columns multiply the modes' progress 1 − base^T, with the course built in.
#pragma once

#include <optional>

#include "core/design.hpp"
#include "core/modes.hpp"

namespace ridgeleap {

// For one target of a design in modes.
Design progress_design(const Design& in_modes, const Course& course, Index target);

// One squared design for the sum over all targets, unless that would cancel too much.
std::optional<Design> pooled_design(const Design& in_modes, const Course& course);

// An error in each mode's progress that leaves a squared design's loss well within its accuracy.
double tolerable_progress_error(const Design& design);

}  // namespace ridgeleap
