// Searches units only a few levels deep, for those who want to sample the tree or to share it out.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "search/explorer.h"
#include "search/team.h"

namespace rr {

// A unit's regions are those finished here and those of the branches.
struct Expansion {
  std::uint64_t regions = 0;
  std::vector<Branch> branches;
};

// Returns false if it was stopped.
bool expand(const Plan& plan, std::span<const Unit> units, int levels, std::span<Expansion> results,
            const Engine& engine, Limits limits);

}  // namespace rr
