#include "linalg/blas.hpp"

#include "base/parallel.hpp"
#include "base/trace.hpp"
#include "base/tuning.hpp"
#include "linalg/lapack.hpp"
#include "simd/dispatch.hpp"

namespace ridgeleap {

using fortran::call;
using fortran::leading;

namespace {

// LAPACK sees each matrix transposed, so it is asked for outᵀ = bᵀ·aᵀ, and our upper triangle is
// its lower one.
char letter(Form form) { return form == Form::kPlain ? 'N' : 'T'; }
char opposite(Form form) { return form == Form::kPlain ? 'T' : 'N'; }

// Inner products are also thin if `b` is the one with few rows.
bool is_thin(ConstView a, ConstView b, Form form) {
  const Index few = form == Form::kPlain ? a.rows : std::min(a.rows, b.rows);
  return few <= thickest_thin_product(kernels().lanes) && b.cols >= kShortestThinProduct &&
         take_shortcut("thin products");
}

// The result is cut into tiles that are as near to square as halving can make them.
Matrix threaded_product(ConstView a, ConstView b, Form form) {
  Matrix out = Matrix::unset(a.rows, form == Form::kPlain ? b.cols : b.rows);
  const double flops = product_flops(a.rows, b.rows, b.cols);
  // A tile that is cut both ways packs both operands again, so the shorter side gets fewer cuts.
  const auto [shorter, longer] = std::minmax({out.rows(), out.cols()});
  const Index most_across_shorter = std::max<Index>(most_product_pieces(shorter) / 2, 1);
  const Index pieces = piece_count(flops, most_product_pieces(longer) * most_across_shorter);
  Index down = 1;
  Index across = 1;
  while (down * across < pieces) (out.rows() / down >= out.cols() / across ? down : across) *= 2;
  parallel_for(pieces, flops, [&](Index i) {
    const Range rows = Range{0, out.rows()}.piece(i / across, down);
    const Range columns = Range{0, out.cols()}.piece(i % across, across);
    multiply(a.rows_in(rows), form == Form::kPlain ? b.cols_in(columns) : b.rows_in(columns), form,
             out.rows_in(rows).cols_in(columns));
  });
  return out;
}

}  // namespace

void multiply(ConstView a, ConstView b, Form form, View out, double factor, double keep) {
  if (out.rows == 0 || out.cols == 0) return;
  const bool is_vector = a.rows == 1 && a.cols > 0;
  if (!is_vector && !is_thin(a, b, form)) {
    return call(lapack.dgemm, letter(form), 'N', out.cols, out.rows, a.cols, factor, b.data,
                leading(b), a.data, leading(a), keep, out.data, leading(out));
  }
  for (Index i = 0; i < out.rows && keep != 1; ++i) {
    for (double& value : out.row(i)) value = keep == 0 ? 0 : keep * value;  // it may be unset
  }
  if (is_vector) {
    call(lapack.dgemv, letter(form), b.cols, b.rows, factor, b.data, leading(b), a.data, 1, 1.0,
         out.data, 1);
  } else {
    (form == Form::kPlain ? kernels().add_thin_product : kernels().add_thin_inner_products)(
        as_operand(a), as_operand(b), factor, as_block(out));
  }
}

Matrix product(ConstView a, ConstView b) { return threaded_product(a, b, Form::kPlain); }

Matrix inner_products(ConstView a, ConstView b) {
  return threaded_product(a, b, Form::kTransposed);
}

void solve_upper(ConstView upper, Form form, View vectors) {
  if (vectors.rows == 1) {
    call(lapack.dtrsv, 'L', opposite(form), 'N', upper.rows, upper.data, leading(upper),
         vectors.data, 1);
  } else {
    const double flops = product_flops(vectors.rows, upper.rows, upper.rows) / 2;
    const Index pieces = piece_count(flops, most_product_pieces(vectors.rows));
    parallel_for(pieces, flops, [&](Index i) {
      const Range rows = Range{0, vectors.rows}.piece(i, pieces);
      call(lapack.dtrsm, 'L', 'L', opposite(form), 'N', upper.rows, rows.size(), 1.0, upper.data,
           leading(upper), vectors.rows_in(rows).data, leading(vectors));
    });
  }
}

// By inverse iteration on UᵀU. (LAPACK's dtrcon bounds the 1-norm of U⁻¹, which may be far larger.)
// Pivoting leaves the weakest direction near the last pivot; the start's other entries only break
// symmetry.
double least_singular_value(ConstView upper) {
  constexpr int kSweeps = 3;
  Matrix x = Matrix::unset(1, upper.rows);
  for (Index i = 0; i < upper.rows; ++i) x(0, i) = std::sin(square(static_cast<double>(i + 1))) / 2;
  x(0, upper.rows - 1) = 1;
  for (int half = 0; half < 2 * kSweeps; ++half) {
    scale(x.row(0), 1 / norm(x.row(0)));
    solve_upper(upper, half % 2 == 0 ? Form::kTransposed : Form::kPlain, x);
  }
  return 1 / norm(x.row(0));
}

}  // namespace ridgeleap
