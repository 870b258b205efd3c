// What one thread does with one unit of work, whatever the cell type and instruction set.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cells/plan.h"
#include "network/pattern.h"
#include "numeric/counters.h"

namespace rr {

struct Choice {
  int layer;
  int gate;
  int state;
};

// The regions in which these gates have these states. It can be searched from the root by any type of cell.
using Unit = std::vector<Choice>;

// One thread's receiver of regions. Without one, regions are only counted, and the last layer's need not be built.
class Visitor {
 public:
  virtual ~Visitor() = default;
  virtual void visit(const Pattern& pattern) = 0;
};

// The other threads, as one sees them.
class Colleagues {
 public:
  explicit Colleagues(const std::atomic<bool>& wanted) : wanted_(wanted) {}
  virtual ~Colleagues() = default;
  virtual void give(Unit unit) = 0;

  [[nodiscard]] bool want_work() const { return wanted_.load(std::memory_order_relaxed); }

 private:
  const std::atomic<bool>& wanted_;
};

class Explorer {
 public:
  virtual ~Explorer() = default;

  // Adds the unit's regions to `regions`, except for the parts that it gives away. If it is interrupted, it gives away
  // all that it has not counted.
  virtual void explore(Unit unit, Colleagues& colleagues, std::uint64_t& regions) = 0;
  virtual const Counters& counters() = 0;
};

class Locator;
struct Atlas;

// The part of the core that is compiled for each instruction set.
struct Engine {
  const char* name;
  std::unique_ptr<Explorer> (*make_explorer)(const Plan& plan, Visitor* visitor);
  std::unique_ptr<Locator> (*make_locator)(const Atlas& atlas);
};

// Those that this processor can run, fastest first.
std::span<const Engine> engines();

}  // namespace rr
