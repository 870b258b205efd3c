// The exact affine map of any unit under a pattern, built on demand and kept while the pattern allows.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "network/coordinates.h"
#include "network/network.h"
#include "network/pattern.h"
#include "numeric/form.h"

namespace rr {

class ExactMaps {
 public:
  // `given(unit)` is the form of each unit of stage `start`.
  ExactMaps(const Network& network, const Pattern& pattern, int start, std::function<Form(int)> given);
  ExactMaps(const Network& network, const Pattern& pattern, const Coordinates& coordinates);

  // Valid until the stage is forgotten. The pattern must hold the states of all gates that the unit depends on.
  const Form& form(int stage, int unit);

  // The states of layer - 1 may have changed: forgets that layer's outputs and the stages up to the next layer.
  void forget(int layer) { epochs_[layer]++; }
  void forget_all();

  // How many weighted forms have been summed.
  [[nodiscard]] double work() const { return work_; }

 private:
  struct Slot {
    std::uint64_t epoch = 0;
    const Form* form = nullptr;  // `own`, or the slot of the unit that a gate passes on.
    Form own;
  };
  struct Unit {
    int stage;
    int unit;
  };

  Slot& slot(Unit unit);
  [[nodiscard]] std::uint64_t epoch(int stage) const;
  void try_to_build(Unit unit);

  const Network& network_;
  const Pattern& pattern_;
  int start_;
  std::function<Form(int)> given_;
  std::vector<std::uint64_t> epochs_;
  std::vector<std::vector<Slot>> slots_;
  std::vector<Unit> wanted_;  // An explicit stack, as a network may have more stages than a thread has room for.
  std::vector<WeightedForm> terms_;
  double work_ = 0;
};

}  // namespace rr
