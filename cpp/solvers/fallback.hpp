// A fast factorisation, and a slower one for the requests that are past its limits.
#pragma once

#include "solvers/factorization.hpp"

namespace ridgeleap {

// `make_slower` is called when `fast` first does not serve a request, or throws KrylovLimit.
FactorizationPointer with_fallback(FactorizationPointer fast,
                                   std::function<FactorizationPointer()> make_slower);

}  // namespace ridgeleap
