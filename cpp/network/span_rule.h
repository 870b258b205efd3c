// Proves linear dependence from the network's wiring alone, where floats could only show a small residual.
//
// Every plane behind a layer that all later stages pass through is a combination of that layer's non-zero outputs, and
// of the constant if a bias follows. So if a set of independent planes has as many members in that space as the space
// has generators, they span it. This settles the ties of zero biases, narrow layers and points at infinity.
// Units that are multiples of one another give one generator between them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "network/coordinates.h"
#include "network/path_rule.h"
#include "network/pattern.h"
#include "network/planes.h"
#include "numeric/form.h"

namespace rr {

class SpanRule {
 public:
  SpanRule(const Network& network, const Coordinates& coordinates, std::span<const Form> walls);

  // True only if `plane` is a combination of the `independent` planes.
  [[nodiscard]] bool proves(std::span<const PlaneId> independent, PlaneId plane, const Pattern& pattern);

 private:
  // Stands for the coordinates where a layer is expected.
  static constexpr int kInput = -1;

  enum class Membership : std::uint8_t { outside, needs_constant, inside };

  [[nodiscard]] Membership membership(PlaneId plane, int layer, const Pattern& pattern) const;
  [[nodiscard]] int generators(int layer, const Pattern& pattern) const;

  const Network* network_;
  int dimension_;
  bool has_constant_;
  std::optional<PathRule> paths_;
  std::vector<Membership> walls_;    // In the space of the coordinates.
  std::vector<bool> is_bottleneck_;  // By layer.
  std::vector<std::vector<Mask>>
      multiples_;                     // By layer: the sets of two or more gates that read multiples of one plane.
  std::vector<int> last_biased_gap_;  // By layer: the last earlier layer that a bias follows, or below kInput.
};

}  // namespace rr
