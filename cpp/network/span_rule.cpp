#include "network/span_rule.h"

#include <algorithm>
#include <bit>

namespace rr {

SpanRule::SpanRule(const Network& network, const Coordinates& coordinates, std::span<const Form> walls)
    : network_(&network), dimension_(coordinates.dimension), has_constant_(coordinates.has_constant) {
  if (PathRule::suits(network, coordinates)) paths_.emplace(network, coordinates, walls);
  for (const Form& wall : walls) {
    walls_.push_back(wall.constant.is_zero() || !has_constant_ ? Membership::inside : Membership::needs_constant);
  }
  const std::vector<bool> bottlenecks = network.bottlenecks();
  const bool has_offset = std::ranges::any_of(coordinates.offset, [](double offset) { return offset != 0; });
  int gap = has_offset ? kInput : kInput - 1;
  for (int index = coordinates.stage + 1; index < network.stage_count(); index++) {
    const Stage& stage = network.stage(index);
    if (stage.is_gate()) {
      is_bottleneck_.push_back(bottlenecks[index]);
      last_biased_gap_.push_back(gap);
    }
    if (stage.biased) gap = stage.layer - 1;
  }
}

SpanRule::Membership SpanRule::membership(PlaneId plane, int layer, const Pattern& pattern) const {
  if (plane.layer == PlaneId::kWall) {
    if (layer == kInput) return walls_[plane.unit];
    return has_constant_ && plane.unit == 0 ? Membership::needs_constant : Membership::outside;
  }
  if (plane.layer > layer)
    return last_biased_gap_[plane.layer] < layer ? Membership::inside : Membership::needs_constant;
  const Stage& gates = network_->gates(layer);
  const bool passes_on = plane.layer == layer && gates.kind == Kind::hinge &&
                         (pattern.is_on(layer, plane.unit) || gates.slope[plane.unit] != 0);
  return passes_on ? Membership::inside : Membership::outside;
}

// An upper bound will do.
int SpanRule::generators(int layer, const Pattern& pattern) const {
  if (layer == kInput) return dimension_ - (has_constant_ ? 1 : 0);
  const Stage& gates = network_->gates(layer);
  if (!gates.is_relu()) return gates.size;
  int active = 0;
  for (int w = 0; w < words_for(gates.size); w++) active += std::popcount(pattern.words(layer)[w]);
  return active;
}

bool SpanRule::proves(std::span<const PlaneId> independent, PlaneId plane, const Pattern& pattern) {
  const auto size = static_cast<int>(independent.size());
  if (size == dimension_ || std::ranges::find(independent, plane) != independent.end()) return true;
  for (int layer = std::max(plane.layer - 1, kInput); layer >= kInput; layer--) {
    if (layer != kInput && !is_bottleneck_[layer]) continue;
    const int needed = generators(layer, pattern);
    if (needed > size) continue;
    int inside = 0;
    int with_constant = 0;
    for (const PlaneId member : independent) {
      const Membership found = membership(member, layer, pattern);
      inside += found == Membership::inside ? 1 : 0;
      with_constant += found != Membership::outside ? 1 : 0;
    }
    if (with_constant > needed) return true;
    if (inside >= needed && membership(plane, layer, pattern) == Membership::inside) return true;
  }
  return paths_ && paths_->proves(independent, plane, pattern);
}

}  // namespace rr
