#pragma once

#include <span>
#include <vector>

#include "cells/skeleton.h"
#include "numeric/integer.h"

namespace rr {

// What a visitor may ask of a region's cell, whatever its type. Nothing is computed until it is asked for.
// Points are in the plan's homogeneous coordinates.
class FinishedCell {
 public:
  virtual ~FinishedCell() = default;

  // Planes and walls among which each facet occurs. A hull's bounds are left out.
  virtual std::span<const PlaneId> boundary() = 0;
  // Call `boundary` first.
  virtual bool is_facet(int index) = 0;

  // Null unless cells are held by their vertices. Its planes are the boundary.
  virtual const Skeleton* skeleton() = 0;
  // In the skeleton's order.
  virtual std::vector<Row> exact_vertices() = 0;

  virtual Row interior_point() = 0;
};

}  // namespace rr
