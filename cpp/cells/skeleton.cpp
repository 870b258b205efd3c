#include "cells/skeleton.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

namespace rr {
namespace {

// Sums cones from one corner of each face over the face's own facets. Each apex adds a row to a determinant, which is
// kept as the product of the lengths of the rows' parts orthogonal to those before.
class Triangulation {
 public:
  Triangulation(const Skeleton& skeleton, std::span<const double> points) : skeleton_(skeleton), points_(points) {}

  double volume() {
    faces_[0].resize(skeleton_.corners());
    std::iota(faces_[0].begin(), faces_[0].end(), 0);
    return cones(0);
  }

 private:
  double cones(int depth) {  // NOLINT(misc-no-recursion): as deep as the dimension
    const std::vector<int>& face = faces_[depth];
    const double height = depth == 0 ? 1 : add_row(depth - 1, face[0]) / depth;
    if (depth == skeleton_.dimension || height == 0) return height;
    const std::span<const int> at_apex = skeleton_.planes_at(face[0]);
    double total = 0;
    for (int plane = 0; std::cmp_less(plane, skeleton_.planes.size()); plane++) {
      if (std::ranges::count(at_apex, plane) != 0) continue;
      faces_[depth + 1].clear();
      for (const int corner : face) {
        if (std::ranges::count(skeleton_.planes_at(corner), plane) != 0) faces_[depth + 1].push_back(corner);
      }
      if (!faces_[depth + 1].empty()) total += cones(depth + 1);
    }
    return height * total;
  }

  double add_row(int index, int corner) {
    const int dimension = skeleton_.dimension;
    std::array<double, kLanes>& row = rows_[index];
    row = {};
    for (int k = 0; k < dimension; k++) {
      row[k] = points_[(skeleton_.corner_vertices[corner] * dimension) + k] -
               points_[(skeleton_.corner_vertices[0] * dimension) + k];
    }
    for (int earlier = 0; earlier < index; earlier++) {
      const double along = std::inner_product(row.begin(), row.end(), rows_[earlier].begin(), 0.0);
      for (int k = 0; k < dimension; k++) row[k] -= along * rows_[earlier][k];
    }
    const double length = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
    for (int k = 0; k < dimension && length > 0; k++) row[k] /= length;
    return length;
  }

  const Skeleton& skeleton_;
  std::span<const double> points_;
  std::array<std::vector<int>, kLanes + 1> faces_;
  std::array<std::array<double, kLanes>, kLanes> rows_{};
};

}  // namespace

std::vector<int> Skeleton::vertices_on(int plane) const {
  std::vector<int> found;
  for (int corner = 0; corner < corners(); corner++) {
    if (std::ranges::count(planes_at(corner), plane) != 0) found.push_back(corner_vertices[corner]);
  }
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

// A face of lower dimension has fewer vertices than a facet that holds it.
bool Skeleton::is_facet(int plane) const {
  if (corners() == vertex_count()) return true;
  const std::vector<int> own = vertices_on(plane);
  for (int other = 0; std::cmp_less(other, planes.size()); other++) {
    const std::vector<int> others = vertices_on(other);
    if (others.size() > own.size() && std::ranges::includes(others, own)) return false;
  }
  return true;
}

void Skeleton::trace_polygon(std::vector<int>& ring, std::vector<int>& sides) const {
  // Each plane has two corners, so their sum gives the one from the other.
  std::vector<int> ends(planes.size());
  for (int corner = 0; corner < corners(); corner++) {
    for (const int plane : planes_at(corner)) ends[plane] += corner;
  }
  ring.clear();
  sides.clear();
  int corner = 0;
  int side = planes_at(0)[0];
  for (int step = 0; step < corners(); step++) {
    const int next = ends[side] - corner;
    if (corner_vertices[next] != corner_vertices[corner]) {
      ring.push_back(corner_vertices[corner]);
      sides.push_back(side);
    }
    side = planes_at(next)[0] + planes_at(next)[1] - side;
    corner = next;
  }
}

double Skeleton::volume(std::span<const double> points) const { return Triangulation(*this, points).volume(); }

}  // namespace rr
