#include <algorithm>
#include <stdexcept>
#include <utility>

#include "bindings/bindings.h"
#include "numeric/interruption.h"
#include "regions/facets.h"
#include "regions/inspector.h"
#include "regions/polyhedron.h"

namespace rr::bindings {
namespace {

py::list to_list(const Row& row) {
  py::list list;
  for (const Integer& entry : row) list.append(to_python(entry));
  return list;
}

Row to_row(const py::sequence& numbers, int dimension) {
  if (std::cmp_not_equal(numbers.size(), dimension)) throw std::invalid_argument("a row has the wrong length");
  Row row;
  for (const py::handle number : numbers) row.push_back(from_python(number));
  return row;
}

// Runs exact work that holds the GIL, and lets signal handlers stop it.
template <class Work>
auto interruptibly(const Work& work) {
  const DefaultFloatMode float_mode;
  const InterruptionScope scope([] {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  });
  return work();
}

void select(Inspector& inspector, const Array<std::uint8_t>& key) { inspector.select(entries(key)); }

py::list forms(Inspector& inspector, const Array<std::uint8_t>& key, int stage) {
  if (stage < 0 || stage >= inspector.network().stage_count()) throw std::invalid_argument("there is no such stage");
  select(inspector, key);
  return interruptibly([&] {
    py::list all;
    for (int unit = 0; unit < inspector.network().stage(stage).size; unit++) {
      const Form& form = inspector.form(stage, unit);
      all.append(py::make_tuple(to_list(form.row(inspector.dimension())), form.exponent));
    }
    return all;
  });
}

py::list conditions(Inspector& inspector, const Array<std::uint8_t>& key) {
  select(inspector, key);
  return interruptibly([&] {
    py::list all;
    for (int layer = 0; layer < inspector.network().layers(); layer++) {
      for (int gate = 0; gate < inspector.network().gates(layer).size; gate++) {
        for (const Condition& condition : inspector.conditions(layer, gate, inspector.pattern().state(layer, gate))) {
          all.append(py::make_tuple(to_list(condition.form.row(inspector.dimension())), layer, gate, condition.rival,
                                    condition.holds_at_zero));
        }
      }
    }
    return all;
  });
}

py::list walls(Inspector& inspector) {
  return interruptibly([&] {
    py::list all;
    for (const Form& wall : inspector.walls()) all.append(to_list(wall.row(inspector.dimension())));
    return all;
  });
}

py::list neighbours(Inspector& inspector, const Array<std::uint8_t>& key, const py::sequence& facet) {
  select(inspector, key);
  return interruptibly([&] {
    py::list all;
    for (auto& found : inspector.neighbours(Form::of(to_row(facet, inspector.dimension()))))
      all.append(to_array(std::move(found)));
    return all;
  });
}

// Runs work that throws Interrupted, without the GIL, and raises what stopped it.
template <class Work>
auto watched(const Work& work) {
  SignalWatch watch;
  try {
    return without_gil([&] { return work(watch.limits(1, kInfinity)); });
  } catch (const Interrupted&) {
    watch.rethrow();
    throw;
  }
}

py::list facets_in_all_space(const std::shared_ptr<Network>& network, const Array<std::uint8_t>& key) {
  Inspector inspector(network, Domain::all_of_space(checked(network).inputs()));
  select(inspector, key);
  const auto planes = watched(
      [&](Limits limits) { return facets_in_space(network, inspector.pattern(), engines()[0], std::move(limits)); });
  if (!planes) throw std::invalid_argument("this pattern is not a region of the network");
  const std::vector<PlaneId>& facets = *planes;
  return interruptibly([&] {
    py::list rows;
    for (const PlaneId plane : facets) rows.append(to_list(inspector.inward(plane).row(inspector.dimension())));
    return rows;
  });
}

py::object describe_rows(const std::vector<py::sequence>& rows, int inputs, const std::string& wanted) {
  std::vector<Row> exact;
  exact.reserve(rows.size());
  for (const py::sequence& row : rows) {
    if (std::ranges::all_of(exact.emplace_back(to_row(row, inputs + 1)), &Integer::is_zero))
      throw std::invalid_argument("a row is zero");
  }
  const auto level = named<Wanted>(wanted, {"interior_point", "facets", "vertices"});
  const auto found = watched(
      [&](Limits limits) { return describe(std::move(exact), inputs, level, engines()[0], std::move(limits)); });
  if (!found) return py::none();
  py::list vertices;
  for (const Row& vertex : found->vertices) vertices.append(to_list(vertex));
  return py::make_tuple(to_list(found->interior_point), found->facets, vertices);
}

}  // namespace

void bind_geometry(py::module_& module) {
  py::class_<Inspector>(module, "Inspector")
      .def(py::init([](const std::shared_ptr<Network>& network, Domain domain) {
        checked(network);
        return std::make_unique<Inspector>(network, std::move(domain));
      }))
      .def("forms", forms)
      .def("conditions", conditions)
      .def("walls", walls)
      .def("neighbours", neighbours);
  module.def("facets_in_space", facets_in_all_space);
  module.def("describe", describe_rows);
}

}  // namespace rr::bindings
