#include "linalg/rank_one_update.hpp"

#include <ranges>

#include "base/accuracy.hpp"
#include "base/errors.hpp"
#include "base/parallel.hpp"
#include "base/tuning.hpp"
#include "simd/dispatch.hpp"

namespace ridgeleap {

namespace {

// A root's offset from its pole can be as small as a pole times z², so the problem is scaled to put
// its largest eigenvalue near 2⁶⁶⁰. z is scaled by the root of that, and by 2⁵⁰⁰ at most.
constexpr int kScaledRootExponent = 330;
constexpr int kLargestScalingExponent = 500;

// Moves the leading entries of a row out to `columns`, leaving zeros between.
void spread_out(std::span<double> row, const Indices& columns) {
  std::ranges::fill(row.subspan(columns.size()), 0);
  for (Index i = std::ssize(columns) - 1; i >= 0 && columns[i] != i; --i) {
    row[columns[i]] = std::exchange(row[i], 0);
  }
}

}  // namespace

RankOneUpdate::RankOneUpdate(Index length) : length_(length) {
  poles_.reserve(length);
  z_.reserve(length);
  coordinates_.reserve(length);
}

void RankOneUpdate::add(Index coordinate, double pole, double z, double scale) {
  const bool negligible = square(z) <= square(2 * kEpsilon) * scale + kSmallestSecularTerm;
  const bool distinct =
      poles_.empty() || pole - poles_.back() > 2 * kEpsilon * pole + kSmallestSecularTerm;
  if (!negligible && distinct) {
    poles_.push_back(pole);
    z_.push_back(z);
    coordinates_.push_back(coordinate);
    return;
  }
  if (!negligible) {
    const double length = std::hypot(z_.back(), z);
    rotations_.push_back({coordinates_.back(), coordinate, z_.back() / length, z / length});
    z_.back() = length;
  }
  deflated_coordinates_.push_back(coordinate);
  deflated_poles_.push_back(pole);
}

Vector RankOneUpdate::solve(Matrix* vectors) && {
  if (vectors != nullptr)
    *vectors = Matrix::unset(std::ssize(poles_) + std::ssize(deflated_poles_), length_ + 1);
  Vector values = poles_.empty() ? Vector() : solve_secular_equation(vectors);
  values.insert(values.end(), deflated_poles_.begin(), deflated_poles_.end());
  if (vectors != nullptr) undo_deflation(*vectors);
  if (!std::ranges::is_sorted(values)) {
    if (vectors != nullptr) *vectors = reordered(*vectors, ascending_order(values));
    std::ranges::sort(values);
  }
  return values;
}

Vector RankOneUpdate::solve_secular_equation(Matrix* vectors) {
  const Index size = std::ssize(poles_);
  const int exponent = kScaledRootExponent - std::ilogb(poles_.back() + dot(z_, z_)) / 2;
  const double unit = std::ldexp(1.0, std::min(exponent, kLargestScalingExponent));
  scale(poles_, square(unit));
  scale(z_, unit);

  Vector values(size);
  Matrix work = Matrix::unset(2, size);
  const std::span<double> offsets = work.row(0);
  const std::span<double> along_z = work.row(1);
  const auto for_all_roots = [&](const auto& visit) {
    if (size <= kRootsPerTask) return visit(SecularRoots{values.data(), offsets.data(), 0, size});
    parallel_for(divide_up(size, kRootsPerTask),
                 kFlopsPerSecularTerm * square(static_cast<double>(size)) / 3, [&](Index i) {
                   visit(SecularRoots{values.data(), offsets.data(), i * kRootsPerTask,
                                      std::min((i + 1) * kRootsPerTask, size)});
                 });
  };
  const Kernels& simd = kernels();
  for_all_roots(
      [&](SecularRoots some) { simd.secular_roots(poles_.data(), z_.data(), size, some); });
  if (vectors != nullptr) {
    for_all_roots(
        [&](SecularRoots some) { simd.match_z_to_roots(poles_.data(), z_.data(), size, some); });
    for_all_roots([&](SecularRoots some) {
      simd.secular_vectors(poles_.data(), z_.data(), size, some, as_block(*vectors),
                           along_z.data());
      for (Index j = some.begin; j < some.end; ++j) {
        spread_out(vectors->row(j), coordinates_);
        vectors->row(j).back() = along_z[j] / unit;
      }
    });
  }
  for (Index j = 0; j < size; ++j) {
    if (!(std::abs(offsets[j]) > kSmallestRootOffset)) throw BadValues();
    values[j] = (values[j] + offsets[j]) / square(unit);
  }
  return values;
}

// Appends the deflated poles' unit vectors, and rotates all back to the given coordinates.
void RankOneUpdate::undo_deflation(Matrix& vectors) const {
  for (Index j = std::ssize(poles_); j < vectors.rows(); ++j) {
    std::ranges::fill(vectors.row(j), 0);
    vectors(j, deflated_coordinates_[j - std::ssize(poles_)]) = 1;
  }
  for (const Givens& rotation : std::views::reverse(rotations_)) {
    for (Index j = 0; j < vectors.rows(); ++j) {
      const double kept = vectors(j, rotation.kept);
      const double zeroed = vectors(j, rotation.zeroed);
      vectors(j, rotation.kept) = rotation.cosine * kept - rotation.sine * zeroed;
      vectors(j, rotation.zeroed) = rotation.sine * kept + rotation.cosine * zeroed;
    }
  }
}

}  // namespace ridgeleap
