// A region's facets on all of input space, by searching the one unit that is its pattern.
//
// A deep layer's planes lie in a space of few dimensions, so the proofs that they are redundant are degenerate. The
// search knows that from the wiring and stays in floats; `describe`, which sees only rows, would need integers.
#pragma once

#include <optional>
#include <vector>

#include "network/planes.h"
#include "search/search.h"

namespace rr {

// Nothing if the pattern is not a region. Throws Interrupted.
std::optional<std::vector<PlaneId>> facets_in_space(std::shared_ptr<const Network> network, const Pattern& pattern,
                                                    const Engine& engine, Limits limits);

}  // namespace rr
