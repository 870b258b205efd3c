#include "cells/skeleton.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "numeric/interruption.h"

namespace rr {
namespace {

// A face's volume is the sum of the cones from its first corner over its own facets. Many faces share each facet, so
// each is measured once. It is known by its first corner, and by which of that corner's planes it lies on.
class FaceVolumes {
 public:
  FaceVolumes(const Skeleton& skeleton, std::span<const double> points)
      : skeleton_(skeleton),
        dimension_(skeleton.dimension),
        points_(skeleton.vertex_count()),
        places_(static_cast<std::size_t>(skeleton.corners()) << dimension_, kUnknown),
        planes_(skeleton.planes.size()),
        corners_(static_cast<std::size_t>(skeleton.corners()) * (dimension_ + 1)) {
    // Each axis is scaled to the cell's extent, so that no square overflows and no axis drowns another.
    for (int k = 0; k < dimension_; k++) {
      double extent = 0;
      for (std::size_t v = 0; v < points_.size(); v++) {
        points_[v][k] = (points[(v * dimension_) + k] / 2) - (points[k] / 2);
        extent = std::max(extent, std::fabs(points_[v][k]));
      }
      for (Vector& point : points_) point[k] = extent > 0 ? point[k] / extent : 0;
      int exponent = 0;
      unit_fraction_ *= std::frexp(extent, &exponent);
      unit_exponent_ += exponent + 1;
    }
    faces_.reserve(2 * points_.size());
  }

  double volume() {
    std::iota(corners_.begin(), corners_.begin() + skeleton_.corners(), 0);
    const int whole = measure(std::span(corners_).first(skeleton_.corners()), dimension_);
    return std::ldexp(faces_[whole].volume * unit_fraction_, unit_exponent_);
  }

 private:
  using Vector = std::array<double, kLanes>;

  static constexpr int kUnknown = -1;

  // An orthonormal basis of a face is its `direction` and the basis of `base`, the facet under its largest cone.
  struct Face {
    Vector direction;
    double volume;
    double largest_cone;
    int base;
  };

  struct PlaneMarks {
    bool holds_face;
    std::array<int, kLanes> seen_by;  // For each dimension, the last face that has met the plane.
  };

  // The corners ascend, and those of a facet are written after them. Returns the face's place.
  int measure(std::span<int> corners, int dimension) {  // NOLINT(misc-no-recursion): as deep as the dimension
    const auto place = static_cast<int>(faces_.size());
    faces_.push_back({{}, dimension == 0 ? 1.0 : 0.0, 0, kUnknown});
    if (dimension == 1) add_cone(place, kUnknown, corners.back(), corners[0], 1);
    if (dimension <= 1) return place;
    if (corners.size() > 1024) interruption_point();
    const int visit = place + 1;
    for (const int plane : skeleton_.planes_at(corners[0])) planes_[plane].seen_by[dimension] = visit;
    for (std::size_t k = 1; k < corners.size(); k++) {
      for (const int plane : skeleton_.planes_at(corners[k])) {
        if (std::exchange(planes_[plane].seen_by[dimension], visit) == visit) continue;
        add_cone(place, facet_on(plane, corners.subspan(k), dimension - 1), corners[k], corners[0], dimension);
      }
    }
    return place;
  }

  // The first of the corners lies on the plane.
  int facet_on(int plane, std::span<int> corners, int dimension) {  // NOLINT(misc-no-recursion)
    planes_[plane].holds_face = true;
    std::size_t name = corners[0];
    for (const int own : skeleton_.planes_at(corners[0])) name = (2 * name) + (planes_[own].holds_face ? 1 : 0);
    if (places_[name] == kUnknown) {
      int* const first = corners.data() + corners.size();
      const auto lies_on = [&](int corner) { return std::ranges::count(skeleton_.planes_at(corner), plane) != 0; };
      places_[name] = measure({first, std::ranges::copy_if(corners, first, lies_on).out}, dimension);
    }
    planes_[plane].holds_face = false;
    return places_[name];
  }

  // The base of an edge is a point, and has no place.
  void add_cone(int place, int base, int base_corner, int apex, int dimension) {
    const double area = base == kUnknown ? 1 : faces_[base].volume;
    if (area == 0) return;
    Vector rise = points_[skeleton_.corner_vertices[apex]];
    subtract(rise, 1, points_[skeleton_.corner_vertices[base_corner]]);
    for (int below = base; below != kUnknown; below = faces_[below].base)
      subtract(rise, dot(rise, faces_[below].direction), faces_[below].direction);
    const double height = std::sqrt(dot(rise, rise));
    const double cone = area * height / dimension;
    Face& face = faces_[place];
    if (cone > face.largest_cone) {
      for (int k = 0; k < kLanes; k++) face.direction[k] = rise[k] / height;
      face.largest_cone = cone, face.base = base;
    }
    face.volume += cone;
  }

  static double dot(const Vector& a, const Vector& b) {
    double total = 0;
    for (int k = 0; k < kLanes / 2; k++) total += (a[k] * b[k]) + (a[k + (kLanes / 2)] * b[k + (kLanes / 2)]);
    return total;
  }

  static void subtract(Vector& from, double factor, const Vector& vector) {
    for (int k = 0; k < kLanes; k++) from[k] -= factor * vector[k];
  }

  const Skeleton& skeleton_;
  int dimension_;
  std::vector<Vector> points_;
  std::vector<int> places_;  // In `faces_`, by name.
  std::vector<Face> faces_;
  std::vector<PlaneMarks> planes_;
  std::vector<int> corners_;  // A stack: those of each face on the way down.
  // The volume of the scaled unit cube.
  double unit_fraction_ = 1;
  int unit_exponent_ = 0;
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
  std::vector<bool> is_tried(planes.size());
  for (std::size_t k = 0; k < corner_planes.size(); k++) {
    const int other = corner_planes[k];
    if (corner_vertices[k / dimension] != own[0] || is_tried[other]) continue;
    is_tried[other] = true;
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

double Skeleton::volume(std::span<const double> points) const { return FaceVolumes(*this, points).volume(); }

}  // namespace rr
