#include "regions/float_outputs.h"

#include <stdexcept>
#include <utility>

namespace rr {

bool for_each_output(const Network& network, const Coordinates& coordinates, Keys keys,
                     const std::function<void(std::size_t, const Planes&)>& receive, const Engine& engine,
                     Limits limits) {
  if (!network.stage(network.stage_count() - 1).is_affine())
    throw std::invalid_argument("the last stage is not affine");
  Shares shares(keys.count, 256);
  return Team(std::move(limits)).run([&] {
    const std::unique_ptr<Evaluator> evaluator = engine.make_evaluator(network, coordinates);
    shares.for_each([&](std::size_t row) { receive(row, evaluator->output(keys[row])); });
  });
}

}  // namespace rr
