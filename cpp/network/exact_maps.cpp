#include "network/exact_maps.h"

#include <utility>

#include "numeric/interruption.h"

namespace rr {

ExactMaps::ExactMaps(const Network& network, const Pattern& pattern, int start, std::function<Form(int)> given)
    : network_(network),
      pattern_(pattern),
      start_(start),
      given_(std::move(given)),
      epochs_(network.layers() + 1, 1),
      slots_(network.stage_count()) {}

ExactMaps::ExactMaps(const Network& network, const Pattern& pattern, const Coordinates& coordinates)
    : ExactMaps(network, pattern, coordinates.stage, [&coordinates](int unit) {
        const Form coordinate = Form::coordinate(coordinates.index[unit]);
        const WeightedForm term{coordinates.scale[unit], &coordinate};
        return combine({&term, 1}, coordinates.offset[unit]);
      }) {}

const Form& ExactMaps::form(int stage, int unit) {
  wanted_.assign(1, {stage, unit});
  while (!wanted_.empty()) {
    const Unit next = wanted_.back();
    if (slot(next).epoch == epoch(next.stage)) {
      wanted_.pop_back();
    } else {
      try_to_build(next);
    }
  }
  return *slot({stage, unit}).form;
}

void ExactMaps::forget_all() {
  for (std::uint64_t& epoch : epochs_) epoch++;
}

ExactMaps::Slot& ExactMaps::slot(Unit unit) {
  std::vector<Slot>& slots = slots_[unit.stage];
  if (slots.empty()) slots.resize(network_.stage(unit.stage).size);
  return slots[unit.unit];
}

std::uint64_t ExactMaps::epoch(int stage) const {
  const Stage& found = network_.stage(stage);
  return epochs_[found.layer + (found.is_gate() ? 1 : 0)];
}

// Builds the unit's form if its inputs are known, and otherwise asks for them.
void ExactMaps::try_to_build(Unit unit) {
  const std::size_t already_wanted = wanted_.size();
  terms_.clear();
  const auto read = [&](int source, int input, double weight) {
    const Slot& known = slot({source, input});
    if (known.epoch == epoch(source)) {
      terms_.push_back({weight, known.form});
    } else {
      wanted_.push_back({source, input});
    }
  };
  double bias = 0;
  if (unit.stage == start_) {
    slot(unit).own = given_(unit.unit);
  } else {
    bias = pattern_.for_each_input(unit.stage, unit.unit, read);
  }
  if (wanted_.size() > already_wanted) return;

  Slot& result = slot(unit);
  result.form = &result.own;
  if (terms_.size() == 1 && terms_[0].weight == 1 && bias == 0) {
    result.form = terms_[0].form;
  } else if (unit.stage != start_) {
    if (terms_.size() > 8 || result.own.constant.bit_length() > 512) interruption_point();
    result.own = combine(terms_, bias);
    work_ += static_cast<double>(terms_.size());
  }
  result.epoch = epoch(unit.stage);
}

}  // namespace rr
