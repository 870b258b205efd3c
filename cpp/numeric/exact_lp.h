// The last stage of every feasibility check: a simplex method in integers, which always answers.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "numeric/integer.h"

namespace rr {

// Describes a cone by its generators: gives one on which `direction` is positive, if there is any.
using GeneratorOracle = std::function<std::optional<Row>(const Row& direction)>;

struct StrictSystem {
  int dimension;
  int size;
  // Rows are fetched only when needed: a proof of emptiness often uses a few.
  std::function<Row(int)> row;
  // The cone in which to look; all of space if empty.
  GeneratorOracle generators;
};

// A point of the cone at which every row is positive, or nothing if there is none. It starts with the rows in `used`,
// and adds to them those that it needs, so that they alone are enough to prove a system empty.
std::optional<Row> strictly_feasible_point(const StrictSystem& system, std::vector<int>& used);

}  // namespace rr
