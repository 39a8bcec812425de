// Compiled once per instruction set, with RIDGELEAP_TARGET and RIDGELEAP_LANES set by CMake.
#include "simd/kernels.hpp"

#include "simd/cross_products.hpp"
#include "simd/powers.hpp"
#include "simd/products.hpp"
#include "simd/recurrences.hpp"
#include "simd/reflections.hpp"
#include "simd/secular.hpp"
#include "simd/sparse.hpp"
#include "simd/sweeps.hpp"
#include "simd/symmetric_product.hpp"
#include "simd/thin_products.hpp"

namespace ridgeleap::RIDGELEAP_TARGET {

extern const Kernels kKernels;
const Kernels kKernels = {
    .name = RIDGELEAP_TARGET_NAME,
    .lanes = kLanes,
    .log_bases = log_bases,
    .powers = powers,
    .panel_powers = panel_powers,
    .take_steps = take_steps,
    .leap = leap,
    .read_factors = read_factors,
    .double_leap = double_leap,
    .blend = blend,
    .panel_product = panel_product,
    .squared_residuals = add_residuals<true>,
    .absolute_residuals = add_residuals<false>,
    .secular_roots = secular_roots,
    .match_z_to_roots = match_z_to_roots,
    .secular_vectors = secular_vectors,
    .centre_block = centre_block,
    .copy_transposed = copy_transposed,
    .add_cross_products = add_cross_products,
    .add_thin_product = add_thin_product,
    .add_thin_inner_products = add_thin_inner_products,
    .add_symmetric_product = add_symmetric_product,
    .triangularise = triangularise,
    .gather_rows = gather_rows,
    .scatter_rows = scatter_rows,
    .chebyshev = chebyshev,
};

}  // namespace ridgeleap::RIDGELEAP_TARGET
