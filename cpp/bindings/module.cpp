#include <stdexcept>

#include "bindings/bindings.h"

namespace rr::bindings {

const Engine& engine_named(const std::optional<std::string>& instructions) {
  for (const Engine& engine : engines()) {
    if (!instructions || *instructions == engine.name) return engine;
  }
  throw std::invalid_argument("this processor or build lacks that instruction set");
}

Limits SignalWatch::limits(int threads, double seconds) {
  return {threads, seconds, [this] {
            const py::gil_scoped_acquire gil;
            if (PyErr_CheckSignals() != 0) raised_.emplace();
            return raised_.has_value();
          }};
}

void SignalWatch::rethrow() const {
  if (raised_) throw py::error_already_set(*raised_);
}

}  // namespace rr::bindings

PYBIND11_MODULE(_core, module) {
  using namespace rr::bindings;
  module.doc() = "The compiled core of relu_regions. Not a public interface.";
  py::register_exception<rr::CellNotApplicable>(module, "CellNotApplicable", PyExc_ValueError);
  py::register_exception_translator([](std::exception_ptr error) {  // NOLINT(performance-unnecessary-value-param)
    try {
      if (error) std::rethrow_exception(error);
    } catch (const rr::TooLarge& too_large) {
      py::set_error(py::module_::import("relu_regions.errors").attr("TooLarge"), too_large.what());
    }
  });
  module.def("instruction_sets", [] {
    std::vector<std::string> names;
    for (const rr::Engine& engine : rr::engines()) names.emplace_back(engine.name);
    return names;
  });
  struct FloatModeScope {
    std::optional<rr::DefaultFloatMode> mode;
  };
  py::class_<FloatModeScope>(module, "DefaultFloatMode")
      .def(py::init<>())
      .def("__enter__", [](FloatModeScope& scope) { scope.mode.emplace(); })
      .def("__exit__", [](FloatModeScope& scope, const py::args& /*error*/) { scope.mode.reset(); });
  bind_network(module);
  bind_search(module);
  bind_locate(module);
}
