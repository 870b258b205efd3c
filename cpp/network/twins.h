// Finds units that compute the same expression, as a convolution's do on an image's constant background.
#pragma once

#include <vector>

#include "network/network.h"

namespace rr {

// For each layer of maxima, its windows with every later twin of a candidate made absent: a twin never wins.
// Other layers get an empty list.
std::vector<std::vector<int>> windows_without_twins(const Network& network);

}  // namespace rr
