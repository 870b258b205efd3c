#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <span>
#include <string>

#include "numeric/integer.h"
#include "search/explorer.h"
#include "search/team.h"

namespace rr::bindings {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
std::span<const T> entries(const Array<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

inline py::int_ to_python(const Integer& value) {
  return py::reinterpret_steal<py::int_>(PyLong_FromString(value.hexadecimal().c_str(), nullptr, 16));
}

// The named instruction set's, or the fastest.
const Engine& engine_named(const std::optional<std::string>& instructions);

// Lets Python's signal handlers run while the core works, and keeps what one of them raises.
class SignalWatch {
 public:
  Limits limits(int threads, double seconds);

  // The exception, or None.
  [[nodiscard]] py::object raised() const { return raised_ ? raised_->value() : py::none(); }
  void rethrow() const;

 private:
  std::optional<py::error_already_set> raised_;
};

void bind_network(py::module_& module);
void bind_search(py::module_& module);
void bind_locate(py::module_& module);

}  // namespace rr::bindings
