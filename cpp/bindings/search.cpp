#include "search/search.h"

#include <stdexcept>
#include <utility>
#include <vector>

#include "bindings/bindings.h"

namespace rr::bindings {
namespace {

using Request = std::pair<std::shared_ptr<Network>, Domain>;

struct Outcome {
  std::vector<Job> jobs;
  bool is_complete = false;
  py::object raised;
};

CellType cell_type(const std::string& name) {
  if (name == "auto") return CellType::automatic;
  if (name == "vertex") return CellType::vertex;
  if (name == "simplex") return CellType::simplex;
  if (name == "hull") return CellType::hull;
  throw std::invalid_argument("cells must be 'auto', 'vertex', 'simplex' or 'hull'");
}

Outcome count(std::vector<Request> requests, int threads, double seconds, const std::string& cells,
              const std::optional<std::string>& instructions) {
  Outcome outcome;
  outcome.jobs.reserve(requests.size());
  for (auto& [network, domain] : requests) {
    if (!network) throw std::invalid_argument("a job has no network");
    Job& job = outcome.jobs.emplace_back();
    job.network = std::move(network);
    job.domain = std::move(domain);
    job.cells = cell_type(cells);
  }
  const Engine& engine = engine_named(instructions);
  SignalWatch watch;
  {
    const py::gil_scoped_release released;
    outcome.is_complete = search(outcome.jobs, engine, watch.limits(threads, seconds));
  }
  outcome.raised = watch.raised();
  for (const Job& job : outcome.jobs) {
    if (outcome.is_complete && job.regions.is_zero()) throw_no_interior();
  }
  return outcome;
}

py::list regions(const Outcome& outcome) {
  py::list counts;
  for (const Job& job : outcome.jobs) counts.append(to_python(job.regions));
  return counts;
}

py::dict counters(const Outcome& outcome) {
  Counters sum;
  for (const Job& job : outcome.jobs) sum += job.counters;
  py::dict named;
  for (std::size_t k = 0; k < kEventNames.size(); k++) named[kEventNames[k]] = sum.totals[k];
  return named;
}

}  // namespace

void bind_search(py::module_& module) {
  py::class_<Outcome>(module, "Outcome")
      .def_readonly("is_complete", &Outcome::is_complete)
      .def_readonly("raised", &Outcome::raised)
      .def_property_readonly("regions", regions)
      .def_property_readonly("counters", counters);
  module.def("count", count);
}

}  // namespace rr::bindings
