// Wide rows in the basis of dual_space.hpp, which takes one reduction of the fold's kernel and no
// other work of its size. It is as accurate as cross-products are.
#pragma once

#include "solvers/factorization.hpp"
#include "solvers/wide/shared_kernel.hpp"

namespace ridgeleap {

// For `rows`, which are the kernel's or a selection from them. Null if they are too few or alike,
// or will be left out and have unequal weights. It serves only the requests for which its rounding
// is harmless.
FactorizationPointer dual_factorization(std::shared_ptr<const SharedKernel> kernel,
                                        const Rows& rows, const FactorOptions& options);

}  // namespace ridgeleap
