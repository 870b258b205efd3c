// One region at a time, exactly, in the domain's own coordinates: the constant, then each input.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "cells/domain.h"
#include "network/exact_maps.h"
#include "network/planes.h"
#include "regions/keys.h"

namespace rr {

// A gate has a state where each of that state's conditions holds.
struct Condition {
  Form form;  // Positive where it holds.
  bool holds_at_zero;
  int rival;  // For a maximum, the column that must be beaten; otherwise -1.
};

class Inspector {
 public:
  Inspector(std::shared_ptr<const Network> network, Domain domain);

  // Maps that the last region shares with this one are kept, so sorted keys are the fastest order.
  void select(Key key);

  const Form& form(int stage, int unit) { return maps_.form(stage, unit); }

  // The earlier layers' states are the selected region's.
  std::vector<Condition> conditions(int layer, int gate, int state);

  // The bounds, then the other walls.
  const std::vector<Form>& walls();

  // The plane's form, signed to be positive on the selected region.
  Form inward(PlaneId plane);

  // The keys of the regions beyond one facet, whose form is positive on the selected region. Not for a wall.
  std::vector<std::vector<std::uint8_t>> neighbours(const Form& facet);

  [[nodiscard]] const Pattern& pattern() const { return pattern_; }
  [[nodiscard]] const Network& network() const { return *network_; }
  [[nodiscard]] int dimension() const { return coordinates_.dimension; }

 private:
  friend class Crossing;

  std::shared_ptr<const Network> network_;
  Domain domain_;
  Coordinates coordinates_;
  Pattern pattern_;
  ExactMaps maps_;
  std::optional<std::vector<Form>> walls_;
};

}  // namespace rr
