#include "bindings/arrays.hpp"

PYBIND11_MODULE(_core, module) {
  module.doc() = "ridgeleap's compiled core. Private; _core.pyi describes it.";
  ridgeleap::register_runtime(module);
  ridgeleap::register_data(module);
  ridgeleap::register_fits(module);
  ridgeleap::register_validation(module);
}
