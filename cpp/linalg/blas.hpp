// Products of row-major matrices.
#pragma once

#include <cstdint>

#include "base/matrix.hpp"

namespace ridgeleap {

enum class Form : std::uint8_t { kPlain, kTransposed };

// out = factor·a·b + keep·out, with b as given or transposed. Runs on the calling thread.
void multiply(ConstView a, ConstView b, Form form, View out, double factor = 1, double keep = 0);

// a·b and a·bᵀ, on several threads where that pays.
Matrix product(ConstView a, ConstView b);
Matrix inner_products(ConstView a, ConstView b);

// Replaces each row x of `vectors` by U⁻¹x, or by U⁻ᵀx when transposed.
void solve_upper(ConstView upper, Form form, View vectors);

// An estimate from above of an upper triangle's least singular value, seldom twice too high. It is
// zero or NaN if the triangle is singular.
double least_singular_value(ConstView upper);

}  // namespace ridgeleap
