#include "base/matrix.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "simd/dispatch.hpp"

namespace ridgeleap {

Matrix Matrix::unset(Index rows, Index cols) {
  constexpr std::size_t kLine = 64;
  constexpr std::size_t kHugePage = 1 << 21;
  const std::size_t bytes = static_cast<std::size_t>(rows * cols) * sizeof(double);
  const std::size_t alignment = bytes >= kHugePage ? kHugePage : kLine;
  std::size_t space = bytes + alignment;
  Matrix matrix;
  matrix.view_ = {nullptr, rows, cols, cols};
  if (bytes == 0) return matrix;
  matrix.storage_ = std::make_unique_for_overwrite<double[]>(space / sizeof(double));
  void* start = matrix.storage_.get();
  matrix.view_ = {static_cast<double*>(std::align(alignment, bytes, start, space)), rows, cols,
                  cols};
#ifdef __linux__
  // As NumPy does: faulting in small pages can cost more than the arithmetic on them.
  if (alignment == kHugePage) madvise(matrix.data(), bytes, MADV_HUGEPAGE);
#endif
  return matrix;
}

void copy_transposed(ConstView from, View to) {
  kernels().copy_transposed(as_operand(from), nullptr, as_block(to.cols_in({0, from.rows})));
}

}  // namespace ridgeleap
