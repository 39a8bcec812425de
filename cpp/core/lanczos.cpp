#include "core/lanczos.hpp"

#include "core/parallel.hpp"

namespace ridgeleap {

namespace {

constexpr Index kSlabVectors = 32;
constexpr Index kTileEntries = 2048;
constexpr Index kMostVectors = 4096;
constexpr Index kMostValues = Index{1} << 28;  // 2 GiB

Index steps_at(Index stage) {
  return static_cast<Index>(8 * std::pow(1.15, static_cast<double>(stage)));
}

void require_room(Index vectors, Index length) {
  if (vectors > kMostVectors || vectors * length > kMostValues) {
    throw OutOfReach("the Krylov space would pass its limit of 4,096 vectors or 2 GiB");
  }
}

double store_flops(Index rows, Index vectors, Index length) {
  return static_cast<double>(2 * rows + 40) * static_cast<double>(vectors * length);
}

}  // namespace

template <class Visit>
void VectorStore::for_each_tile(Range vectors, Range entries, Visit visit) const {
  for_each_block(entries, kTileEntries, [&](Range some) {
    for (Index first = vectors.begin; first < vectors.end;) {
      const Index slab = first / kSlabVectors;
      const Range own{first, std::min((slab + 1) * kSlabVectors, vectors.end)};
      const Index offset = slab * kSlabVectors;
      visit(own, some, slabs_[slab]->rows_in({own.begin - offset, own.end - offset}).cols_in(some));
      first = own.end;
    }
  });
}

void VectorStore::append(ConstView vectors) {
  while (std::ssize(slabs_) * kSlabVectors < size_ + vectors.rows) {
    slabs_.push_back(std::make_shared<Matrix>(Matrix::unset(kSlabVectors, length_)));
  }
  for (Index i = 0; i < vectors.rows; ++i, ++size_) {
    std::ranges::copy(vectors.row(i),
                      slabs_[size_ / kSlabVectors]->row(size_ % kSlabVectors).begin());
  }
}

Matrix VectorStore::copy_of(Range range) const {
  Matrix out = Matrix::unset(range.size(), length_);
  for_each_tile(range, {0, length_}, [&](Range vectors, Range entries, ConstView tile) {
    copy(tile,
         out.rows_in({vectors.begin - range.begin, vectors.end - range.begin}).cols_in(entries));
  });
  return out;
}

Matrix VectorStore::combine(ConstView coefficients, Index first) const {
  Matrix out(coefficients.rows, length_);
  const double flops = store_flops(out.rows(), coefficients.cols - first, length_);
  const Index pieces = piece_count(flops, length_ / kTileEntries);
  parallel_for(pieces, flops, [&](Index i) {
    for_each_tile({first, coefficients.cols}, Range{0, length_}.piece(i, pieces),
                  [&](Range vectors, Range entries, ConstView tile) {
                    multiply(coefficients.cols_in(vectors), tile, Form::kPlain,
                             out.cols_in(entries), 1, 1);
                  });
  });
  return out;
}

void VectorStore::project_out(Index first, View rows, View coefficients) const {
  const double flops = store_flops(rows.rows, size_ - first, length_);
  const Index pieces = piece_count(flops, std::min<Index>(length_ / kTileEntries, 32));
  const Matrix found = parallel_sum({0, length_}, pieces, flops, [&](Range piece) {
    Matrix sums(rows.rows, size_);
    for_each_tile({first, size_}, piece, [&](Range vectors, Range entries, ConstView tile) {
      multiply(rows.cols_in(entries), tile, Form::kTransposed, sums.cols_in(vectors), 1, 1);
    });
    return sums;
  });
  const Matrix inside = combine(found, first);
  for (Index i = 0; i < rows.rows; ++i) add_scaled(rows.row(i), -1, inside.row(i));
  add(coefficients.cols_in({0, size_}), found);
}

double Ritz::residual(Index j) const {
  double total = 0;
  for (Index i = 0; i < residuals.rows(); ++i) total += square(residuals(i, j));
  return std::sqrt(total);
}

Lanczos::Lanczos(Operator first, Operator second, ConstView seeds)
    : first_(std::move(first)), second_(std::move(second)), basis_(seeds.cols) {
  require_room(seeds.rows, seeds.cols);
  Vector sizes(seeds.rows);
  for (Index i = 0; i < seeds.rows; ++i) sizes[i] = norm(seeds.row(i));
  seeds_ = absorb(Matrix(seeds), sizes);
}

// Extends the basis to hold `vectors`, apart from rounding relative to `sizes`, and returns their
// coordinates. The basis changes only once nothing more can be interrupted.
Matrix Lanczos::absorb(Matrix vectors, Span sizes) {
  const Index known = basis_.size();
  Matrix coordinates(vectors.rows(), known + vectors.rows());
  basis_.project_out(previous_block_, vectors, coordinates);  // all there is, but for rounding
  Vector before(vectors.rows());
  for (Index i = 0; i < vectors.rows(); ++i) before[i] = norm(vectors.row(i));
  basis_.project_out(0, vectors, coordinates);

  Index added = 0;
  for (Index i = 0; i < vectors.rows(); ++i) {
    const View vector = vectors.rows_in({i, i + 1});
    const View own = coordinates.rows_in({i, i + 1});
    const ConstView block = vectors.rows_in({0, added});
    double length = before[i];
    for (int sweep = 0; sweep < 4; ++sweep) {
      if (sweep > 0) basis_.project_out(0, vector, own);
      const Matrix found = inner_products(vector, block);
      multiply(found, block, Form::kPlain, vector, -1, 1);
      add(own.cols_in({known, known + added}), found);
      const double last = std::exchange(length, norm(vector.row(0)));
      if (length >= last / 16) break;  // little cancelled, so it is orthogonal to rounding
    }
    if (length <= 8 * kEpsilon * sizes[i] || known + added == basis_.length()) continue;
    own(0, known + added) = length;
    std::ranges::transform(vector.row(0), vectors.row(added++).begin(),
                           [&](double value) { return value / length; });
  }
  Matrix result(coordinates.cols_in({0, known + added}));
  basis_.append(vectors.rows_in({0, added}));
  return result;
}

void Lanczos::step() {
  const Range block{size_, basis_.size()};
  Matrix images = second_(first_(basis_.copy_of(block)));
  for (Index i = 0; i < block.size(); ++i)
    operator_norm_ = std::max(operator_norm_, norm(images.row(i)));
  images_.reserve(images_.size() + 1);
  images_.push_back(absorb(std::move(images), Vector(block.size(), operator_norm_)));
  previous_block_ = block.begin;
  size_ = block.end;
}

Ritz Lanczos::ritz() const {
  Matrix projected(size_, basis_.size());
  Index top = 0;
  for (const Matrix& block : images_) {
    copy(block, projected.rows_in({top, top + block.rows()}));
    top += block.rows();
  }
  Eigen eigen = symmetric_eigen(Matrix(projected.cols_in({0, size_})));
  Matrix seeds = inner_products(seeds_, eigen.vectors.cols_in({0, seeds_.cols()}));
  Matrix residuals = transposed(product(eigen.vectors, projected.cols_in({size_, basis_.size()})));
  Ritz result{std::move(eigen), std::move(seeds), std::move(residuals), basis_};
  while (result.nulls < size_ && is_null(result, result.nulls)) ++result.nulls;
  return result;
}

// A Ritz value cannot tell a null vector from a faint one, but the operator's factor can.
bool Lanczos::is_null(const Ritz& ritz, Index j) const {
  if (ritz.eigen.values[j] > 64 * kEpsilon * ritz.largest()) return false;
  const Matrix image = first_(basis_.combine(ritz.eigen.vectors.rows_in({j, j + 1})));
  return norm(image.row(0)) <= 1e-11 * std::sqrt(ritz.largest());
}

std::shared_ptr<const Ritz> Lanczos::at_stage(Index stage) {
  std::unique_lock lock(mutex_, std::defer_lock);
  while (!lock.try_lock_for(std::chrono::milliseconds(50))) checkpoint();
  while (std::ssize(stages_) <= stage) {
    const Index steps = steps_at(std::ssize(stages_));
    const Index more = (steps - std::ssize(images_)) * (basis_.size() - size_);
    require_room(std::min(basis_.size() + more, basis_.length()), basis_.length());
    while (std::ssize(images_) < steps && size_ < basis_.size()) step();
    const bool grew = stages_.empty() || stages_.back()->size() < size_;
    stages_.push_back(grew ? std::make_shared<const Ritz>(ritz()) : stages_.back());
  }
  return stages_[stage];
}

}  // namespace ridgeleap
