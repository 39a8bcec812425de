// The eigenpairs of a symmetric tridiagonal matrix T, by divide and conquer.
//
// Taking the coupling β between two halves out of T leaves
//
//     T = diag(T₁, T₂) + |β|·vvᵀ,        v = (0, …, 0, 1, sign β, 0, …, 0),
//
// where each half has lost |β| from the corner of its diagonal. In the halves' eigenvectors that is
// a diagonal plus rank one (J. J. M. Cuppen, Numerische Mathematik 36, 1981). LAPACK's dstedc does
// the same on one thread, so it gets the small blocks and the large ones are joined here.
#include <array>

#include "base/parallel.hpp"
#include "base/trace.hpp"
#include "base/tuning.hpp"
#include "linalg/lapack.hpp"
#include "linalg/rank_one_update.hpp"
#include "linalg/tridiagonal.hpp"

namespace ridgeleap {

namespace {

using fortran::leading;

// By dstedc, or by the slower QR iteration if that fails to converge.
Eigen by_lapack(const Tridiagonal& t) {
  const Index n = t.size();
  Eigen result{t.diagonal, Matrix::unset(n, n)};
  Vector off = t.off_diagonal;
  Matrix work = Matrix::unset(1, 1 + 4 * n + n * n);
  std::vector<int> integers(3 + 5 * n);
  if (!take_shortcut("dstedc") ||
      !fortran::converges("dstedc", lapack.dstedc, 'I', n, result.values.data(), off.data(),
                          result.vectors.data(), leading(result.vectors), work.data(), work.cols(),
                          integers.data(), std::ssize(integers))) {
    note_that_ran("dsteqr");
    result.values = t.diagonal;
    off = t.off_diagonal;
    fortran::checked("dsteqr", lapack.dsteqr, 'I', n, result.values.data(), off.data(),
                     result.vectors.data(), leading(result.vectors), work.data());
  }
  checkpoint();
  return result;
}

// The secular solver wants poles that are not negative, and here they are also scaled to about 1.
// Either changes them by a rounding of ‖T‖ at most, which is the accuracy that LAPACK promises.
Eigen joined(const std::array<Eigen, 2>& halves, double coupling) {
  const auto& [top, bottom] = halves;
  Vector poles = top.values;
  poles.insert(poles.end(), bottom.values.begin(), bottom.values.end());
  const Index n = std::ssize(poles);
  const Index middle = std::ssize(top.values);
  const Indices order = ascending_order(poles);
  const double origin = std::min(poles[order.front()], 0.0);
  const double extent = poles[order.back()] - origin + std::abs(coupling);
  const double unit = std::isnormal(extent) ? std::ldexp(1.0, std::ilogb(extent)) : 1;
  const double root = std::sqrt(std::abs(coupling) / unit);

  RankOneUpdate update(n);
  std::array<Indices, 2> places{Indices(middle),
                                Indices(n - middle)};  // of each half's, in `order`
  for (Index place = 0; place < n; ++place) {
    const Index i = order[place];
    (i < middle ? places[0][i] : places[1][i - middle]) = place;
    const double z = i < middle ? root * top.vectors.row(i).back()
                                : std::copysign(root, coupling) * bottom.vectors(i - middle, 0);
    update.add(place, (poles[i] - origin) / unit, z, 1);
  }
  Matrix inner;
  Eigen result{std::move(update).solve(&inner), Matrix::unset(n, n)};
  for (double& value : result.values) value = value * unit + origin;

  const double flops = product_flops(n, middle, n);
  const Index pieces = piece_count(flops, most_product_pieces(n));
  parallel_for(pieces, flops, [&](Index piece) {
    const Range rows = Range{0, n}.piece(piece, pieces);
    for (const Index half : {0, 1}) {
      multiply(gather_columns(inner.rows_in(rows), places.at(half)), halves.at(half).vectors,
               Form::kPlain, result.vectors.rows_in(rows).cols_in(Range{0, n}.piece(half, 2)));
    }
  });
  return result;
}

}  // namespace

Eigen Tridiagonal::eigen() const {
  if (size() <= kLargestLapackTridiagonal || !take_shortcut("divide and conquer"))
    return by_lapack(*this);
  const double coupling = off_diagonal[size() / 2 - 1];
  std::array<Eigen, 2> halves;
  parallel_for(2, factoring_flops(size()) / 8, [&](Index half) {
    Tridiagonal own = block(Range{0, size()}.piece(half, 2));
    (half == 0 ? own.diagonal.back() : own.diagonal.front()) -= std::abs(coupling);
    halves.at(half) = own.eigen();
  });
  return joined(halves, coupling);
}

}  // namespace ridgeleap
