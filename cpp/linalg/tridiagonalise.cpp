// Householder reduction of a symmetric matrix to tridiagonal form, in 4n³/3 flops.
//
// Step i chooses a reflector H = I − τvvᵀ that clears row i past its first off-diagonal entry, and
// turns the trailing matrix A into
//
//     HAH = A − vwᵀ − wvᵀ,        w = τAv − (τ²/2)(vᵀAv)·v.
//
// The updates of a panel of steps are put off and made as one matrix product. That is the method of
// LAPACK's dsytrd and dlatrd, and the result is in their format. It is written out here so that
// its two costs, the products Av and the update, can be cut into fixed pieces for our threads.
#include <bit>

#include "base/parallel.hpp"
#include "base/trace.hpp"
#include "base/tuning.hpp"
#include "linalg/lapack.hpp"
#include "linalg/tridiagonal.hpp"
#include "simd/dispatch.hpp"

namespace ridgeleap {

namespace {

constexpr Index kMostPieces = 32;  // of a product Av, each of which has a vector of sums to add up

// The steps whose updates have been put off. Their sum is Σ vwᵀ + wvᵀ.
class Panel {
 public:
  explicit Panel(Index n) : vectors_(2 * kReductionPanel, n), partial_(kMostPieces, n) {}

  // Takes the step for row i of `a`, and returns its τ.
  double step(View a, Index i) {
    const Range from_diagonal{i, a.cols};
    const Range trailing{i + 1, a.cols};
    subtract(transposed(pending({i, i + 1})), from_diagonal,
             a.rows_in({i, i + 1}).cols_in(from_diagonal));
    double tau = 0;
    fortran::call(lapack.dlarfg, trailing.size(), &a(i, i + 1), &a(i, i + 2), 1, &tau);

    const View v = vectors_.rows_in({count_, count_ + 1}).cols_in(trailing);
    const View w = vectors_.rows_in({count_ + 1, count_ + 2}).cols_in(trailing);
    copy(a.rows_in({i, i + 1}).cols_in(trailing), v);
    v(0, 0) = 1;
    symmetric_product(a.rows_in(trailing).cols_in(trailing), v.row(0), w.row(0));
    subtract(inner_products(v, pending(trailing)), trailing, w);
    scale(w.row(0), tau);
    add_scaled(w.row(0), -tau / 2 * dot(w.row(0), v.row(0)), v.row(0));
    count_ += 2;
    return tau;
  }

  // Updates the upper triangle from row `first` on, and a little below it.
  void flush(View a, Index first) {
    const Index side = a.rows - first;
    const Index strips = divide_up(side, kReductionStrip);
    parallel_for(strips, product_flops(side, count_, side) / 2, [&](Index s) {
      const Range rows = Range{first, a.rows}.piece(s, strips);
      const Range columns{rows.begin, a.cols};
      subtract(transposed(pending(rows)), columns, a.rows_in(rows).cols_in(columns));
    });
    count_ = 0;
  }

 private:
  ConstView pending(Range columns) const { return vectors_.rows_in({0, count_}).cols_in(columns); }

  // out −= Σ (vᵀx)·w + (wᵀx)·v for each row of `products`, which holds those of an x.
  void subtract(Matrix products, Range columns, View out) const {
    if (count_ == 0) return;
    for (Index i = 0; i < products.rows(); ++i) {
      for (Index j = 0; j < count_; j += 2) std::swap(products(i, j), products(i, j + 1));
    }
    multiply(products, pending(columns), Form::kPlain, out, -1, 1);
  }

  // y = Ax, from strips of A's upper triangle with equal areas.
  void symmetric_product(View a, Span x, std::span<double> y) {
    const Index n = a.rows;
    const auto pieces =
        static_cast<Index>(std::bit_floor(static_cast<std::size_t>(std::clamp<Index>(
            n / kReductionStrip / 2, n < kSmallestSharedProduct ? 1 : 2, kMostPieces))));
    const auto top = [&](Index piece) {
      const double below = std::sqrt(1 - static_cast<double>(piece) / static_cast<double>(pieces));
      return n - static_cast<Index>(below * static_cast<double>(n));
    };
    parallel_for(pieces, kFlopsPerCachedRead * static_cast<double>(n * n) / 2, [&](Index turn) {
      // Going back and forth starts each product on what the last one left in the cache.
      const Index piece = n % 2 == 0 ? turn : pieces - 1 - turn;
      const Range rows{top(piece), top(piece + 1)};
      const auto sums = partial_.row(piece).first(n - rows.begin);
      std::ranges::fill(sums, 0);
      kernels().add_symmetric_product(as_block(a.rows_in(rows).cols_in({rows.begin, n})),
                                      &x[rows.begin], sums.data());
    });
    std::ranges::copy(partial_.row(0).first(n), y.begin());
    for (Index piece = 1; piece < pieces; ++piece)
      add_scaled(y.subspan(top(piece)), 1, partial_.row(piece));
  }

  Matrix vectors_;  // v and w of each step in turn
  Index count_ = 0;
  Matrix partial_;
};

// Leaves the reflectors in `a`, their τ in `factors`, and the result in `t`.
void reduce(View a, Tridiagonal& t, std::span<double> factors) {
  Index done = 0;
  if (a.rows > kSmallestBlockedReduction && take_shortcut("threaded reduction")) {
    Panel panel(a.rows);
    while (a.rows - done > kSmallestBlockedReduction) {
      for (const Index end = done + kReductionPanel; done < end; ++done) {
        factors[done] = panel.step(a, done);
        t.diagonal[done] = a(done, done);
        t.off_diagonal[done] = a(done, done + 1);
      }
      panel.flush(a, done);
    }
  }
  const Index rest = a.rows - done;
  Matrix work = Matrix::unset(1, 32 * rest + 1);
  fortran::checked("dsytrd", lapack.dsytrd, 'L', rest, &a(done, done), fortran::leading(a),
                   &t.diagonal[done], &t.off_diagonal[done], &factors[done], work.data(),
                   work.cols());
  checkpoint();
}

}  // namespace

Reduction tridiagonalise(ConstView symmetric, const Indices& absent) {
  const Index n = symmetric.rows;
  const Index present = n - std::ssize(absent);
  Vector is_absent(n);
  for (const Index j : absent) is_absent[j] = 1;
  Indices order = ascending_order(is_absent);

  Matrix a = Matrix::unset(n, n);
  parallel_blocks(n, kReductionStrip, static_cast<double>(kFlopsPerValueRead * n * n),
                  [&](Range some) {
                    for (Index i = some.begin; i < some.end; ++i) {
                      std::ranges::fill(a.row(i), 0);
                      for (Index j = i; j < present; ++j) a(i, j) = symmetric(order[i], order[j]);
                    }
                  });
  Tridiagonal t{Vector(n), Vector(n)};
  Vector factors(n);
  if (present > 0) reduce(a.rows_in({0, present}).cols_in({0, present}), t, factors);
  factors.resize(std::max<Index>(present - 1, 0));
  if (absent.empty()) order.clear();
  return {std::move(t), {Reflectors(std::move(a), factors, 1), std::move(order)}};
}

}  // namespace ridgeleap
