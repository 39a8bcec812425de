#include "core/householder.hpp"

#include "core/lapack.hpp"
#include "core/parallel.hpp"

namespace ridgeleap {

using fortran::leading;

namespace {

Index block_size(Index count) { return std::clamp<Index>(count, 1, count < 256 ? 16 : 32); }

}  // namespace

Reflectors::Reflectors(Matrix storage, Span factors, Index offset)
    : storage_(std::move(storage)),
      triangles_(std::ssize(factors), block_size(std::ssize(factors))),
      offset_(offset) {
  const Index block = triangles_.cols();
  for (Index i = 0; i < size(); i += block) {
    fortran::call(lapack.dlarft, 'F', 'C', storage_.cols() - offset - i,
                  std::min(block, size() - i), &storage_(i, i + offset), storage_.cols(),
                  &factors[i], &triangles_(i, 0), block);
  }
}

Reflectors Reflectors::qr(Matrix columns) {
  Reflectors q;
  const Index count = std::min(columns.rows(), columns.cols());
  const Index block = block_size(count);
  q.triangles_ = Matrix(count, block);
  Matrix work = Matrix::unset(columns.rows(), block);
  fortran::checked("dgeqrt", lapack.dgeqrt, columns.cols(), columns.rows(), block, columns.data(),
                   leading(columns), q.triangles_.data(), block, work.data());
  q.storage_ = std::move(columns);
  return q;
}

Reflectors Reflectors::pivoted_qr(Matrix columns, Indices& order) {
  std::vector<int> pivots(columns.rows());
  Vector factors(std::min(columns.rows(), columns.cols()));
  Matrix work = Matrix::unset(1, 34 * (columns.rows() + 1));
  fortran::checked("dgeqp3", lapack.dgeqp3, columns.cols(), columns.rows(), columns.data(),
                   leading(columns), pivots.data(), factors.data(), work.data(), work.cols());
  order.clear();
  for (const int pivot : pivots) order.push_back(pivot - 1);
  return {std::move(columns), factors, 0};
}

void Reflectors::apply(Form form, View vectors) const {
  if (size() == 0 || vectors.rows == 0) return;
  const double flops = 4.0 * static_cast<double>(size() * vectors.rows * vectors.cols);
  const Index pieces = piece_count(flops, vectors.rows / 32);
  parallel_for(pieces, flops, [&](Index i) {
    const View piece = vectors.rows_in(Range{0, vectors.rows}.piece(i, pieces));
    Matrix work = Matrix::unset(piece.rows, triangles_.cols());
    fortran::checked("dgemqrt", lapack.dgemqrt, 'L', form == Form::kPlain ? 'N' : 'T',
                     piece.cols - offset_, piece.rows, size(), triangles_.cols(),
                     storage_.data() + offset_, storage_.cols(), triangles_.data(),
                     triangles_.cols(), piece.data + offset_, piece.stride, work.data());
  });
}

Matrix Reflectors::basis(Index count) const {
  Matrix vectors = Matrix::identity(count, storage_.cols());
  apply(Form::kPlain, vectors);
  return vectors;
}

void extend_basis(Matrix& basis, Span vector, double size) {
  Matrix rest(as_row(vector));
  for (int sweep = 0; sweep < 2; ++sweep) {
    multiply(inner_products(rest, basis), basis, Form::kPlain, rest, -1, 1);
  }
  const double length = norm(rest.row(0));
  if (length <= 16 * kEpsilon * size) return;
  scale(rest.row(0), 1 / length);
  basis = stacked(basis, rest);
}

}  // namespace ridgeleap
