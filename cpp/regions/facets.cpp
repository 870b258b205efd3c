#include "regions/facets.h"

#include <utility>

namespace rr {
namespace {

class FacetLister final : public Visitor {
 public:
  explicit FacetLister(std::optional<std::vector<PlaneId>>& result) : result_(result) {}

  void visit(const Pattern& /*pattern*/, FinishedCell& cell) override {
    std::vector<PlaneId> facets;
    const std::span<const PlaneId> boundary = cell.boundary();
    for (int k = 0; std::cmp_less(k, boundary.size()); k++) {
      if (boundary[k].layer != PlaneId::kWall && cell.is_facet(k)) facets.push_back(boundary[k]);
    }
    result_ = std::move(facets);
  }

 private:
  std::optional<std::vector<PlaneId>>& result_;
};

}  // namespace

std::optional<std::vector<PlaneId>> facets_in_space(std::shared_ptr<const Network> network, const Pattern& pattern,
                                                    const Engine& engine, Limits limits) {
  Job job;
  job.domain = Domain::all_of_space(network->inputs());
  job.cells = CellType::simplex;
  for (int layer = 0; layer < network->layers(); layer++) {
    for (int gate = 0; gate < network->gates(layer).size; gate++)
      job.units[0].push_back({layer, gate, pattern.state(layer, gate)});
  }
  job.network = std::move(network);
  std::optional<std::vector<PlaneId>> result;
  job.make_visitor = [&](const Plan& /*plan*/) { return std::make_unique<FacetLister>(result); };
  if (!search({&job, 1}, engine, std::move(limits))) throw Interrupted();
  return result;
}

}  // namespace rr
