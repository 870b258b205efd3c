#include "regions/inspector.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace rr {
namespace {

Form signed_form(const Form& form, bool positive) {
  const WeightedForm term{positive ? 1.0 : -1.0, &form};
  return combine({&term, 1});
}

}  // namespace

Inspector::Inspector(std::shared_ptr<const Network> network, Domain domain)
    : network_(std::move(network)),
      domain_(std::move(domain)),
      coordinates_(Coordinates::identity(0, network_->inputs())),
      pattern_(*network_),
      maps_(*network_, pattern_, coordinates_) {
  check_domain(domain_, *network_);
}

void Inspector::select(Key key) {
  for (int layer = pattern_.read_key(key) + 1; layer <= network_->layers(); layer++) maps_.forget(layer);
}

std::vector<Condition> Inspector::conditions(int layer, int gate, int state) {
  const Stage& gates = network_->gates(layer);
  std::vector<Condition> all;
  if (gates.kind != Kind::max) {
    all.push_back({signed_form(form(gates.source, gate), state != 0), gates.is_on_at_zero() == (state != 0), -1});
    return all;
  }
  const int* const window = gates.window(gate);
  for (int rival = 0; rival < gates.taps; rival++) {
    if (rival == state || window[rival] == kAbsent) continue;
    all.push_back(
        {difference(form(gates.source, window[state]), form(gates.source, window[rival])), state < rival, rival});
  }
  return all;
}

const std::vector<Form>& Inspector::walls() {
  if (!walls_) {
    std::vector<Form> walls = bound_forms(domain_, coordinates_);
    std::ranges::move(wall_forms(domain_, coordinates_), std::back_inserter(walls));
    walls_ = std::move(walls);
  }
  return *walls_;
}

Form Inspector::inward(PlaneId plane) {
  const int source = network_->gates(plane.layer).source;
  if (plane.subtracted >= 0) return difference(form(source, plane.unit), form(source, plane.subtracted));
  return signed_form(form(source, plane.unit), pattern_.is_on(plane.layer, plane.unit));
}

}  // namespace rr
