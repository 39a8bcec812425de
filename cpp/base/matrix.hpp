// Row-major matrices and views. A set of vectors is stored one vector to a row, which LAPACK
// sees as the columns of the transpose.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <numeric>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "simd/kernels.hpp"

namespace ridgeleap {

using Vector = std::vector<double>;
using Span = std::span<const double>;
using Indices = std::vector<Index>;

inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Range {
  Index begin = 0, end = 0;

  Index size() const { return end - begin; }
  // Piece `index` of `count` nearly equal pieces.
  Range piece(Index index, Index count) const {
    return {begin + size() * index / count, begin + size() * (index + 1) / count};
  }
};

constexpr Index divide_up(Index count, Index size) { return (count + size - 1) / size; }
constexpr Index round_up(Index count, Index size) { return divide_up(count, size) * size; }

template <class T>
struct BasicView {
  T* data = nullptr;
  Index rows = 0, cols = 0, stride = 0;

  T& operator()(Index i, Index j) const { return data[i * stride + j]; }
  std::span<T> row(Index i) const { return {data + i * stride, static_cast<std::size_t>(cols)}; }
  BasicView rows_in(Range range) const {
    return {data + range.begin * stride, range.size(), cols, stride};
  }
  BasicView cols_in(Range range) const { return {data + range.begin, rows, range.size(), stride}; }
  operator BasicView<const double>() const
    requires(!std::is_const_v<T>)
  {
    return {data, rows, cols, stride};
  }
};

using View = BasicView<double>;
using ConstView = BasicView<const double>;

inline ConstView as_row(Span values) {
  return {values.data(), 1, std::ssize(values), std::ssize(values)};
}

inline void copy(ConstView from, View to) {
  for (Index i = 0; i < from.rows; ++i) std::ranges::copy(from.row(i), to.row(i).begin());
}

// Contiguous, and aligned to a cache line.
class Matrix {
 public:
  Matrix() = default;
  Matrix(Index rows, Index cols) : Matrix(unset(rows, cols)) {
    std::fill_n(data(), rows * cols, 0.0);
  }
  explicit Matrix(ConstView from) : Matrix(unset(from.rows, from.cols)) { copy(from, *this); }
  Matrix(const Matrix& other) : Matrix(other.view()) {}
  Matrix(Matrix&& other) noexcept
      : storage_(std::move(other.storage_)), view_(std::exchange(other.view_, {})) {}
  Matrix& operator=(const Matrix& other) { return *this = Matrix(other); }
  Matrix& operator=(Matrix&& other) noexcept {
    storage_ = std::move(other.storage_);
    view_ = std::exchange(other.view_, {});
    return *this;
  }
  ~Matrix() = default;

  static Matrix unset(Index rows, Index cols);

  static Matrix identity(Index rows, Index cols) {
    Matrix matrix(rows, cols);
    for (Index i = 0; i < std::min(rows, cols); ++i) matrix(i, i) = 1;
    return matrix;
  }

  Index rows() const { return view_.rows; }
  Index cols() const { return view_.cols; }
  double* data() { return view_.data; }
  const double* data() const { return view_.data; }
  double& operator()(Index i, Index j) { return view_(i, j); }
  double operator()(Index i, Index j) const { return view_(i, j); }
  std::span<double> row(Index i) { return view_.row(i); }
  Span row(Index i) const { return view_.row(i); }
  View rows_in(Range range) { return view_.rows_in(range); }
  ConstView rows_in(Range range) const { return view_.rows_in(range); }
  View cols_in(Range range) { return view_.cols_in(range); }
  ConstView cols_in(Range range) const { return view_.cols_in(range); }
  std::span<double> values() { return {data(), static_cast<std::size_t>(rows() * cols())}; }
  Span values() const { return {data(), static_cast<std::size_t>(rows() * cols())}; }
  ConstView view() const { return view_; }
  operator View() { return view_; }
  operator ConstView() const { return view_; }

 private:
  std::unique_ptr<double[]> storage_;
  View view_;
};

inline Index padded_stride(Index cols) {
  const Index groups = divide_up(cols, kGroup);
  return (groups % 4 == 0 ? groups + 1 : groups) * kGroup;
}

// Rows padded with zeros for the kernels, at a stride that spreads them over the cache.
class PaddedBlock {
 public:
  PaddedBlock(Index rows, Index cols)
      : storage_(Matrix::unset(rows, padded_stride(cols))), cols_(cols) {
    const Index last_group = (cols - 1) / kGroup * kGroup;
    for (Index i = 0; i < rows; ++i) std::fill_n(&storage_(i, last_group), kGroup, 0.0);
  }
  View top(Index rows) { return storage_.rows_in({0, rows}).cols_in({0, cols_}); }

 private:
  Matrix storage_;
  Index cols_;
};

inline Block as_block(View view) { return {view.data, view.rows, view.cols, view.stride}; }
inline Operand as_operand(ConstView view, bool upper = false) {
  return {view.data, view.rows, view.cols, view.stride, upper};
}

void copy_transposed(ConstView from, View to);

inline Matrix transposed(ConstView matrix) {
  Matrix result = Matrix::unset(matrix.cols, matrix.rows);
  copy_transposed(matrix, result);
  return result;
}

inline Matrix stacked(ConstView top, ConstView bottom) {
  Matrix result = Matrix::unset(top.rows + bottom.rows, top.rows > 0 ? top.cols : bottom.cols);
  copy(top, result);
  copy(bottom, result.rows_in({top.rows, result.rows()}));
  return result;
}

inline Matrix side_by_side(ConstView left, ConstView right) {
  Matrix result = Matrix::unset(right.rows, left.cols + right.cols);
  copy(left, result);
  copy(right, result.cols_in({left.cols, result.cols()}));
  return result;
}

inline Matrix reordered(ConstView matrix, const Indices& rows) {
  Matrix result = Matrix::unset(std::ssize(rows), matrix.cols);
  for (Index i = 0; i < result.rows(); ++i)
    std::ranges::copy(matrix.row(rows[i]), result.row(i).begin());
  return result;
}

inline double dot(Span a, Span b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}
inline double norm(Span values) { return std::sqrt(dot(values, values)); }
inline double square(double value) { return value * value; }

// Kahan's: a plain sum of many equal terms drifts.
struct CompensatedSum {
  double total = 0, lost = 0;

  void add(double value) {
    const double term = value - lost;
    const double next = total + term;
    lost = (next - total) - term;
    total = next;
  }
};

inline void scale(std::span<double> values, double factor) {
  for (double& value : values) value *= factor;
}

inline void scale_columns(View matrix, Span factors) {
  for (Index i = 0; i < matrix.rows; ++i) {
    for (Index j = 0; j < matrix.cols; ++j) matrix(i, j) *= factors[j];
  }
}

inline void add_scaled(std::span<double> to, double factor, Span values) {
  for (std::size_t i = 0; i < to.size(); ++i) to[i] += factor * values[i];
}

inline void add(View to, ConstView values) {
  for (Index i = 0; i < to.rows; ++i) add_scaled(to.row(i), 1, values.row(i));
}

inline void add_column_squares(std::span<double> to, ConstView values) {
  for (Index i = 0; i < values.rows; ++i) {
    for (Index j = 0; j < values.cols; ++j) to[j] += square(values(i, j));
  }
}

inline Vector to_vector(Span values) { return {values.begin(), values.end()}; }

inline Indices to_indices(Range range) {
  Indices listed(range.size());
  std::iota(listed.begin(), listed.end(), range.begin);
  return listed;
}

inline Vector reordered(Span values, const Indices& positions) {
  Vector result(positions.size());
  std::ranges::transform(positions, result.begin(), [&](Index i) { return values[i]; });
  return result;
}

// The positions of `keys` in ascending order of value; ties keep their order.
inline Indices ascending_order(Span keys) {
  Indices order = to_indices({0, std::ssize(keys)});
  if (!std::ranges::is_sorted(keys))
    std::ranges::stable_sort(order, {}, [&](Index i) { return keys[i]; });
  return order;
}

}  // namespace ridgeleap
