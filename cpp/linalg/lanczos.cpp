#include "linalg/lanczos.hpp"

#include <random>
#include <utility>

#include "base/accuracy.hpp"
#include "base/errors.hpp"
#include "base/tuning.hpp"
#include "linalg/orthogonalize.hpp"

namespace ridgeleap {

namespace {

void require_room(Index vectors, Index length) {
  if (vectors > kMostLanczosVectors || vectors * length > kMostLanczosValues)
    throw KrylovLimit("the Krylov space would pass its limit of 4,096 vectors or 2 GiB");
}

Vector lengths_of(ConstView vectors) {
  Vector lengths(vectors.rows);
  for (Index i = 0; i < vectors.rows; ++i) lengths[i] = norm(vectors.row(i));
  return lengths;
}

}  // namespace

Matrix random_matrix(Index rows, Index cols, Index seed) {
  std::mt19937_64 generator(seed);
  Matrix matrix = Matrix::unset(rows, cols);
  // The standard fixes this generator's bits, but not what its distributions make of them.
  for (double& value : matrix.values()) value = std::ldexp(generator() >> 11U, -52) - 1;
  return matrix;
}

BlockLanczos::BlockLanczos(GramOperator op, ConstView start_block)
    : op_(std::move(op)), basis_(start_block.cols), norm_(op_.least_norm) {
  require_room(start_block.rows, start_block.cols);
  basis_.open_slab(start_block.rows);
  start_block_ = orthogonalise_and_append(Matrix(start_block), lengths_of(start_block));
}

// Extends the basis to span `vectors`, apart from rounding relative to `scales`, and returns their
// coordinates. This is block classical Gram–Schmidt: first against the blocks of the three-term
// recurrence, then against the whole basis, then within the block.
Matrix BlockLanczos::orthogonalise_and_append(Matrix vectors, Span scales) {
  const Index known = basis_.size();
  Matrix coordinates(vectors.rows(), known + vectors.rows());
  const auto project_out = [&](Index first, View some, View their_coordinates) {
    add(their_coordinates.cols_in({0, known}),
        remove_span([&](ConstView x) { return basis_.coordinates(x, first); },
                    [&](ConstView c) { return basis_.combine(c, first); }, some, 1));
  };
  project_out(last_block_.begin, vectors, coordinates);
  const Vector lengths = lengths_of(vectors);
  project_out(0, vectors, coordinates);

  Index added = 0;
  for (Index i = 0; i < vectors.rows(); ++i) {
    const View vector = vectors.rows_in({i, i + 1});
    const View own = coordinates.rows_in({i, i + 1});
    const ConstView block = vectors.rows_in({0, added});
    double length = lengths[i];
    for (int sweep = 0; sweep < kMostLanczosSweeps; ++sweep) {
      if (sweep > 0) project_out(0, vector, own);
      add(own.cols_in({known, known + added}), remove_span(block, vector, 1));
      const double before = std::exchange(length, norm(vector.row(0)));
      if (before <= kMostSweepCancellation * length) break;
    }
    if (length <= kLanczosBreakdown * scales[i] || known + added == basis_.length()) continue;
    own(0, known + added) = length;
    std::ranges::transform(vector.row(0), vectors.row(added++).begin(),
                           [&](double value) { return value / length; });
  }
  Matrix result(coordinates.cols_in({0, known + added}));
  basis_.append(vectors.rows_in({0, added}));
  return result;
}

void BlockLanczos::step() {
  const Range block{last_block_.end, basis_.size()};
  const Matrix vectors = basis_.copy_of(block);
  Matrix images = op_.both ? op_.both(vectors) : op_.rmatvec(op_.matvec(vectors));
  norm_ = std::max(norm_, std::ranges::max(lengths_of(images)));
  images_.push_back(orthogonalise_and_append(std::move(images), Vector(block.size(), norm_)));
  last_block_ = block;
}

void BlockLanczos::add_stage() {
  const auto steps =
      static_cast<Index>(kFirstStageSteps * std::pow(kStageGrowth, static_cast<double>(stages())));
  const auto width = [&] { return basis_.size() - last_block_.end; };
  if (width() > 0) {
    const Index more =
        std::min((steps - std::ssize(images_)) * width(), basis_.length() - basis_.size());
    require_room(basis_.size() + more, basis_.length());
    basis_.open_slab(more);
  }
  while (std::ssize(images_) < steps && width() > 0) step();
  stages_.push_back({std::ssize(images_), {last_block_.end, basis_.size()}});
}

RitzPairs BlockLanczos::ritz_pairs(Index stage) const {
  const auto [steps, next_block] = stages_[stage];
  const Index size = next_block.begin;
  Matrix projected(size, next_block.end);  // [T, Eᵀ]
  Index top = 0;
  for (const Matrix& block : std::span(images_).first(steps)) {
    copy(block, projected.rows_in({top, top + block.rows()}));
    top += block.rows();
  }
  Eigen eigen = symmetric_eigen(projected.cols_in({0, size}));
  Matrix start = inner_products(start_block_, eigen.vectors.cols_in({0, start_block_.cols()}));
  Matrix residuals = transposed(product(eigen.vectors, projected.cols_in(next_block)));
  RitzPairs ritz{std::move(eigen), std::move(start), std::move(residuals)};
  ritz.norm = std::max(ritz.largest(), op_.least_norm);
  ritz.value_error = kEpsilon * ritz.norm;
  ritz.find_null_space(basis_, op_);
  return ritz;
}

}  // namespace ridgeleap
