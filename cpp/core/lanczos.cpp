#include "core/lanczos.hpp"

#include "core/parallel.hpp"

namespace ridgeleap {

namespace {

constexpr Index kTileEntries = 2048;
constexpr Index kMostVectors = 4096;
constexpr Index kMostValues = Index{1} << 28;  // 2 GiB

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
    for (const Slab& slab : slabs_) {
      const Range own{std::max(vectors.begin, slab.held.begin),
                      std::min(vectors.end, slab.held.end)};
      if (own.size() <= 0) continue;
      visit(own, some,
            slab.storage->rows_in({own.begin - slab.held.begin, own.end - slab.held.begin})
                .cols_in(some));
    }
  });
}

void VectorStore::open_slab(Index capacity) {
  if (capacity > 0)
    slabs_.push_back({{size_, size_}, std::make_shared<Matrix>(Matrix::unset(capacity, length_))});
}

void VectorStore::append(ConstView vectors) {
  if (vectors.rows == 0) return;
  Slab& slab = slabs_.back();
  copy(vectors, slab.storage->rows_in({slab.held.size(), slab.held.size() + vectors.rows}));
  slab.held.end = size_ += vectors.rows;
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
  basis_.open_slab(seeds.rows);
  seeds_ = absorb(Matrix(seeds), sizes);
}

// Extends the basis to hold `vectors`, apart from rounding relative to `sizes`, and returns their
// coordinates.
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

void Lanczos::add_stage() {
  if (!stages_.empty() && size_ == basis_.size()) return stages_.push_back(stages_.back());
  const auto steps = static_cast<Index>(8 * std::pow(1.15, static_cast<double>(stages_.size())));
  const Index more = std::min((steps - std::ssize(images_)) * (basis_.size() - size_),
                              basis_.length() - basis_.size());
  require_room(basis_.size() + more, basis_.length());
  basis_.open_slab(more);
  while (std::ssize(images_) < steps && size_ < basis_.size()) step();
  stages_.push_back(std::make_shared<const Ritz>(ritz()));
}

// Grows a copy outside the lock, so that neither an interrupt nor a fork can leave half a step.
std::shared_ptr<const Ritz> SharedLanczos::at_stage(Index stage) {
  std::unique_lock lock(mutex_);
  while (std::ssize(latest_->stages()) <= stage) {
    const auto known = latest_;
    lock.unlock();
    const auto grown = std::make_shared<Lanczos>(*known);
    grown->add_stage();
    lock.lock();
    if (latest_ == known) latest_ = grown;
  }
  return latest_->stages()[stage];
}

}  // namespace ridgeleap
