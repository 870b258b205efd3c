// A large network on a small domain, reduced to the few gates that may change state there.
//
// Under a base pattern, the network is affine. A gate in another state adds a *correction* to its output: its new
// output less the one that the base state would give. A later unit is then its base map plus, for each such gate, the
// correction times the unit's *response* to that gate, which is a constant. So no stage is evaluated during the search.
#pragma once

#include <algorithm>
#include <vector>

#include "network/pattern.h"
#include "numeric/memory.h"

namespace rr {

struct Reduction {
  struct Layer {
    std::vector<int> gates;   // Ascending. All others are proven to keep their base state on the whole domain.
    std::vector<int> inputs;  // Ascending: the units of the layer's source that those gates read.
    int earlier_gates = 0;    // How many the earlier layers have.
    // By columns of padded(inputs): the base maps and their radius; for each earlier gate, the responses and their
    // radii.
    AlignedVector<double> maps;
    AlignedVector<double> responses;

    [[nodiscard]] int stride() const { return padded(static_cast<int>(inputs.size())); }
    [[nodiscard]] bool is_open(int gate) const { return std::ranges::binary_search(gates, gate); }
  };

  Pattern base;
  std::vector<Layer> layers;
};

}  // namespace rr
