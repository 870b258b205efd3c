// A cell as the graph of its vertices and edges: the fast way in low dimension.
//
// The graph is always that of a simple polytope. When a plane cuts, vertices on it go to the lower side and the new
// edges of length zero are kept, as if the plane were raised a little. So several *corners* may share one *point*.
// Whether a plane cuts is decided from the points alone, and so is never perturbed.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "cells/cells.h"
#include "cells/finished_vertex_cell.h"
#include "cells/vertex_points.h"

RR_TARGET_BEGIN

class VertexCells {
 public:
  struct alignas(32) Vertex {
    Mask above;   // The batch's planes that are positive here,
    Mask below;   // and negative.
    Mask facets;  // One bit for each of its facets; a bit is used again once its facet has left the cell.
    PointId point;
    PointId corner;
  };

  struct Edge {
    std::uint32_t from;
    std::uint32_t to;
  };

  struct Cell {
    Vertex* vertices;
    Edge* edges;
    int vertex_count;
    int edge_count;
    Mask above;  // These three are unions over the vertices.
    Mask below;
    Mask facets;
    int dimension;
    bool is_crowded;  // Some facet has no bit.
    bool has_ties;    // Corners may share points.

    [[nodiscard]] std::span<Vertex> all_vertices() const { return {vertices, vertices + vertex_count}; }
    [[nodiscard]] std::span<Edge> all_edges() const { return {edges, edges + edge_count}; }
  };

  struct Mark {
    Arena::Mark arena;
    VertexPoints::Mark points;
  };

  explicit VertexCells(Workspace& workspace)
      : plan_(workspace.plan),
        restriction_(workspace.restriction),
        arena_(workspace.arena),
        coordinates_(restriction_.dimension()),
        points_(restriction_),
        finished_(points_, coordinates_) {}

  [[nodiscard]] Mark mark() const { return {arena_.mark(), points_.mark()}; }
  void release(const Mark& mark) {
    arena_.release(mark.arena);
    points_.release(mark.points);
  }

  Cell root(Mask sides) { return plan_.box ? box() : simplex(sides); }

  [[nodiscard]] bool is_root_wall(int wall) const {
    return plan_.box ? wall < (2 * coordinates_) - 1
                     : std::ranges::count(plan_.frame, PlaneId{PlaneId::kWall, wall}) != 0;
  }

  RR_INLINE void bound(const Cell& cell, const Planes& planes, SideBits sides) const {
    with_constant<kLanes>(coordinates_, [&](auto coordinates) { bound_in<coordinates()>(cell, planes, sides); });
  }

  RR_INLINE void begin(Cell& cell, const PlaneSet& batch) {
    cell.above = cell.below = 0;
    for (Vertex& vertex : cell.all_vertices()) {
      vertex.above = vertex.below = 0;
      find_signs(vertex, batch, first_bits(batch.size));
      cell.above |= vertex.above;
      cell.below |= vertex.below;
    }
  }

  static Survey survey(const Cell& cell, Mask live) {
    return {live & ~(cell.above & cell.below), cell.above, cell.below};
  }

  // The plane must cut the cell.
  Halves<Cell> split(const Cell& cell, const PlaneSet& batch, int plane, Mask live) {
    const Mask slot = ~cell.facets & (cell.facets + 1);
    const int most_added = cell.edge_count;
    const int most_edges = cell.edge_count + ((most_added * cell.dimension) / 2);
    Cell halves[2];
    for (Cell& half : halves) {
      half = {.vertices = arena_.allocate<Vertex>(cell.vertex_count + most_added),
              .edges = arena_.allocate<Edge>(most_edges),
              .dimension = cell.dimension,
              .is_crowded = cell.is_crowded || slot == 0};
    }
    const Arena::Mark scratch = arena_.mark();

    auto* const places = arena_.allocate<std::uint32_t>(cell.vertex_count);
    std::uint32_t kept[2] = {0, 0};
    for (int v = 0; v < cell.vertex_count; v++) {
      const Vertex& vertex = cell.vertices[v];
      const std::uint32_t side = (vertex.above >> plane) & 1;
      halves[0].vertices[kept[0]] = halves[1].vertices[kept[1]] = vertex;
      places[v] = side != 0 ? kept[1] : kept[0];
      kept[0] += 1 - side;
      kept[1] += side;
    }

    Edge* const crossing = arena_.allocate<Edge>(cell.edge_count + 1);
    int added = 0;
    int edges[2] = {0, 0};
    for (const Edge edge : cell.all_edges()) {
      const auto from = static_cast<int>((cell.vertices[edge.from].above >> plane) & 1);
      const auto to = static_cast<int>((cell.vertices[edge.to].above >> plane) & 1);
      halves[0].edges[edges[0]] = halves[1].edges[edges[1]] = {places[edge.from], places[edge.to]};
      crossing[added] = downwards(edge, to);
      edges[0] += 1 - (from | to);
      edges[1] += from & to;
      added += from ^ to;
    }

    Cell face = cut(cell, {crossing, crossing + added}, batch, plane, live, slot);
    face.is_crowded = halves[0].is_crowded;
    connect(face);
    for (int side = 0; side < 2; side++) {
      Cell& half = halves[side];
      const std::uint32_t first = kept[side];
      half.above = face.above, half.below = face.below, half.facets = face.facets, half.has_ties = face.has_ties;
      for (const Vertex& vertex : std::span(half.vertices, first)) include(half, vertex);
      Edge* edge = half.edges + edges[side];
      for (int k = 0; k < added; k++) {
        half.vertices[first + k] = face.vertices[k];
        *edge++ = {places[side != 0 ? crossing[k].from : crossing[k].to], first + k};
      }
      for (const Edge inner : face.all_edges()) *edge++ = {first + inner.from, first + inner.to};
      half.vertex_count = static_cast<int>(first) + added;
      half.edge_count = static_cast<int>(edge - half.edges);
    }
    arena_.release(scratch);
    return {halves[0], halves[1]};
  }

  // Every live plane must cut the cell. Large counts are left to splitting, so that threads can share them.
  RR_INLINE std::optional<std::uint64_t> count(const Cell& cell, const PlaneSet& batch, Mask live) {
    if (at_most_one(live)) return 2;
    if (cell.dimension > 3 && std::popcount(live) > kMostCountedPlanes) return std::nullopt;
    return count_by_sections(cell, batch, live);
  }

  void probe(const Cell& cell, double* point) const {
    Pack total = broadcast(0);
    for (const Vertex& vertex : cell.all_vertices()) total = total + load(points_[vertex.point].x);
    store(point, total);
  }

  [[nodiscard]] double width(const Cell& cell) const {
    Pack lowest = broadcast(kInfinity);
    Pack highest = broadcast(-kInfinity);
    for (const Vertex& vertex : cell.all_vertices()) {
      const Pack x = load(points_[vertex.point].x);
      const Pack direction = (1 / largest(abs(x))) * x;
      lowest = min(lowest, direction);
      highest = max(highest, direction);
    }
    return sum(highest - lowest) / std::max(cell.dimension, 1);
  }

  FinishedCell& finished(const Cell& cell) {
    finished_.show(cell);
    return finished_;
  }

 private:
  static constexpr int kMostCountedPlanes = 20;
  static constexpr int kMostPairedVertices = 512;

  static void include(Cell& cell, const Vertex& vertex) {
    cell.above |= vertex.above;
    cell.below |= vertex.below;
    cell.facets |= vertex.facets;
  }

  // Reverses the edge if it ends above.
  static Edge downwards(Edge edge, int ends_above) {
    return std::bit_cast<Edge>(std::rotl(std::bit_cast<std::uint64_t>(edge), 32 * ends_above));
  }

  std::uint32_t add_root_facet(PlaneId id) {
    double unused[kLanes];
    return points_.add_facet(id, restriction_.load(id, unused, 1));
  }

  Cell empty_root(int vertices) {
    const int dimension = coordinates_ - 1;
    points_.reserve(vertices);
    return {.vertices = arena_.allocate<Vertex>(vertices),
            .edges = arena_.allocate<Edge>((vertices * dimension) / 2),
            .dimension = dimension};
  }

  void add_root_vertex(Cell& cell, Mask facets, Pack x, double error) {
    std::array<std::uint32_t, kLanes> list{};
    std::size_t count = 0;
    for (Mask rest = facets; rest != 0;) list[count++] = take_lowest(rest);
    const PointId point = points_.add_root({list.data(), count}, x, error);
    include(cell, cell.vertices[cell.vertex_count++] = {0, 0, facets, point, point});
  }

  Cell box() {
    const int dimension = coordinates_ - 1;
    for (int wall = 1; wall <= 2 * dimension; wall++) add_root_facet({PlaneId::kWall, wall});
    points_.orient_by(Form::coordinate(0).row(coordinates_));
    Cell cell = empty_root(1 << dimension);
    for (std::uint32_t v = 0; v < 1U << dimension; v++) {
      Pack x = load(plan_.box->lower.data());
      Mask facets = 0;
      for (int k = 0; k < dimension; k++) {
        facets |= bit((2 * k) + (has(v, k) ? 1 : 0));
        if (has(v, k)) x = where_positive(unit_pack(k + 1), load(plan_.box->upper.data()), x);
        if (has(v, k)) cell.edges[cell.edge_count++] = {v, v ^ (1U << k)};
      }
      add_root_vertex(cell, facets, largest(abs(x)) > 0.5 ? x : x + x, sum_error(0));
    }
    return cell;
  }

  Cell simplex(Mask sides) {
    Row positive(coordinates_);
    for (int k = 0; k < coordinates_; k++) {
      add_root_facet(plan_.frame[k]);
      const Row row = restriction_.exact(plan_.frame[k]).row(coordinates_);
      for (int j = 0; j < coordinates_; j++) positive[j].add_product(row[j], has(sides, k) ? 1 : -1);
    }
    // Each vertex lies on all facets but one, so that one's side alone orients it.
    points_.orient_by(std::move(positive));
    Cell cell = empty_root(coordinates_);
    for (std::uint32_t v = 0; std::cmp_less(v, coordinates_); v++) {
      add_root_vertex(cell, first_bits(coordinates_) ^ bit(static_cast<int>(v)), broadcast(0), kInfinity);
      points_.exact(cell.vertices[v].point);
      for (std::uint32_t earlier = 0; earlier < v; earlier++) cell.edges[cell.edge_count++] = {v, earlier};
    }
    return cell;
  }

  template <int kCoordinates>
  void bound_in(const Cell& cell, const Planes planes, SideBits sides) const {
    double error = 0;
    for (const Vertex& vertex : cell.all_vertices()) error = std::max(error, points_[vertex.point].error);
    for (int first = 0; first < planes.size; first += kLanes) {
      Pack plane[kCoordinates];
      Pack norm = broadcast(0);
      RR_UNROLL for (int k = 0; k < kCoordinates; k++) {
        plane[k] = load(planes.column(k) + first);
        norm = norm + abs(plane[k]);
      }
      Pack lowest = broadcast(kInfinity);
      Pack highest = broadcast(-kInfinity);
      for (const Vertex& vertex : cell.all_vertices()) {
        const double* const x = points_[vertex.point].x;
        Pack value = x[0] * plane[0];
        RR_UNROLL for (int k = 1; k < kCoordinates; k++) value = multiply_add(x[k], plane[k], value);
        lowest = min(lowest, value);
        highest = max(highest, value);
      }
      const Pack doubt = value_error(norm, load(planes.column(kCoordinates) + first), kCoordinates, error);
      sides.set(first, planes.size, greater(lowest, doubt), greater(-doubt, highest));
    }
  }

  // Adds the signs of the `wanted` planes to the vertex.
  RR_INLINE void find_signs(Vertex& vertex, const PlaneSet& batch, Mask wanted) {
    const VertexPoints::Point& point = points_[vertex.point];
    Mask above = 0;
    Mask below = 0;
    for (Mask rest = wanted; rest != 0;) {
      const int first = std::countr_zero(rest) & -kLanes;
      rest &= ~(first_bits(kLanes) << first);
      const double* column = batch.columns + first;
      Pack value = point.x[0] * load(column);
      for (int k = 1; k < coordinates_; k++) value = multiply_add(point.x[k], load(column += batch.stride), value);
      const Pack doubt = multiply_add(point.error, load(row_of(column, 2, batch.stride)), load(column + batch.stride));
      above |= Mask{greater(value, doubt)} << first;
      below |= Mask{greater(-doubt, value)} << first;
    }
    for (Mask doubtful = wanted & ~(above | below); doubtful != 0;) [[unlikely]] {
      const int plane = take_lowest(doubtful);
      const Sign sign = points_.settle(vertex.point, batch, plane);
      above |= sign == Sign::positive ? bit(plane) : 0;
      below |= sign == Sign::negative ? bit(plane) : 0;
    }
    vertex.above |= above & wanted;
    vertex.below |= below & wanted;
  }

  // The face in which a plane meets the cell, without its edges. The `crossing` edges start above the plane.
  RR_INLINE Cell cut(const Cell& cell, std::span<const Edge> crossing, const PlaneSet& batch, int plane, Mask live,
                     Mask slot) {
    VertexPoints::Knife knife{broadcast(0), batch.bounds(plane, coordinates_), 0};
    for (int k = 0; k < coordinates_; k++)
      knife.plane = multiply_add(batch.column(k)[plane], unit_pack(k), knife.plane);
    knife.facet = points_.add_facet(batch.entries[plane].id, knife.bounds);
    points_.reserve(crossing.size());
    restriction_.counters().add(Event::vertex_signs, crossing.size());

    Cell face{.vertices = arena_.allocate<Vertex>(crossing.size()),
              .dimension = cell.dimension - 1,
              .is_crowded = cell.is_crowded,
              .has_ties = cell.has_ties};
    // Edges between the same two points meet the plane in one point.
    Mask* const point_pairs = cell.has_ties ? arena_.allocate<Mask>(crossing.size()) : nullptr;
    const auto earlier_twin = [&](PointId above, PointId below) {
      const Mask pair = point_pairs[face.vertex_count] = (Mask{above} << 32) | below;
      return static_cast<int>(std::find(point_pairs, point_pairs + face.vertex_count, pair) - point_pairs);
    };
    for (const Edge edge : crossing) {
      const Vertex& u = cell.vertices[edge.from];
      const Vertex& v = cell.vertices[edge.to];
      const PointId corner = points_.add_corner(u.corner, v.corner, knife.facet);
      Vertex made{v.above, v.below, (u.facets & v.facets) | slot, v.point, corner};
      if (const int twin = cell.has_ties ? earlier_twin(u.point, v.point) : face.vertex_count; twin < face.vertex_count)
          [[unlikely]] {
        made = {face.vertices[twin].above, face.vertices[twin].below, made.facets, face.vertices[twin].point, corner};
      } else if (!has(v.below, plane)) [[unlikely]] {
        face.has_ties = true;
      } else {
        // Only a plane that separates the two ends needs arithmetic.
        const Mask above = u.above | v.above;
        const Mask below = u.below | v.below;
        made.above = above & ~below;
        made.below = below & ~above;
        made.point = corner;
        points_.interpolate(corner, u.point, v.point, knife);
        find_signs(made, batch, above & below & live);
      }
      include(face, face.vertices[face.vertex_count++] = made);
    }
    return face;
  }

  // Two vertices of a simple polytope share an edge if they differ in one facet.
  RR_INLINE void connect(Cell& face) {
    const int count = face.vertex_count;
    face.edges = arena_.allocate<Edge>(((count * face.dimension) / 2) + 1);
    if (face.dimension <= 1) {
      face.edges[0] = {0, 1};
      face.edge_count = face.dimension;
      return;
    }
    if (face.is_crowded || count > kMostPairedVertices) [[unlikely]] {
      connect_by_lists(face);
      return;
    }
    Mask* const facets = arena_.allocate<Mask>(padded(count));
    for (int v = 0; v < count; v++) facets[v] = face.vertices[v].facets;
    Edge* edge = face.edges;
    for (int v = 1; v < count; v++) {
      for (int first = 0; first < v; first += kMaskBits) {
        const int end = std::min(v - first, kMaskBits);
        Mask near = 0;
        for (int k = 0; k < end; k += kLanes) near |= Mask{lacks_at_most_one(facets[v], facets + first + k)} << k;
        for (near &= first_bits(end); near != 0;) {
          *edge++ = {static_cast<std::uint32_t>(v), static_cast<std::uint32_t>(first + take_lowest(near))};
        }
      }
    }
    face.edge_count = static_cast<int>(edge - face.edges);
  }

  [[gnu::noinline]] void connect_by_lists(Cell& face) {
    interruption_point();
    std::vector<std::pair<std::array<std::uint32_t, kLanes>, std::uint32_t>> ridges;
    for (int v = 0; v < face.vertex_count; v++) {
      const std::span<const std::uint32_t> facets = points_.facets(face.vertices[v].corner);
      // The last facets are those on which the whole face lies.
      for (int left = 0; left < face.dimension; left++) {
        auto& [key, vertex] = ridges.emplace_back();
        std::ranges::remove_copy(facets, key.begin(), facets[left]);
        vertex = v;
      }
    }
    std::ranges::sort(ridges);
    for (std::size_t k = 0; k + 1 < ridges.size(); k += 2)
      face.edges[face.edge_count++] = {ridges[k].second, ridges[k + 1].second};
  }

  // Deletion and restriction: each plane adds as many parts as the earlier ones make of its section with the cell.
  std::uint64_t count_by_sections(const Cell& cell, const PlaneSet& batch, Mask live) {
    if (cell.dimension > 3) interruption_point();
    Mask earlier = live & (~live + 1);
    std::uint64_t parts = 2;
    const Mark start = mark();
    for (live ^= earlier; live != 0; release(start)) {
      const int plane = take_lowest(live);
      Edge* const crossing = arena_.allocate<Edge>(cell.edge_count + 1);
      int added = 0;
      for (const Edge edge : cell.all_edges()) {
        const auto from = static_cast<int>((cell.vertices[edge.from].above >> plane) & 1);
        const auto to = static_cast<int>((cell.vertices[edge.to].above >> plane) & 1);
        crossing[added] = downwards(edge, to);
        added += from ^ to;
      }
      Cell section = cut(cell, {crossing, crossing + added}, batch, plane, earlier, 0);
      // An earlier plane that is zero on the whole section is this plane again.
      if ((earlier & ~(section.above | section.below)) != 0) continue;
      const Mask cutting = earlier & section.above & section.below;
      if (at_most_one(cutting)) {
        parts += cutting == 0 ? 1 : 2;
      } else {
        connect(section);
        parts += count_by_sections(section, batch, cutting);
      }
      earlier |= bit(plane);
    }
    return parts;
  }

  const Plan& plan_;
  Restriction& restriction_;
  Arena& arena_;
  int coordinates_;
  VertexPoints points_;
  FinishedVertexCell<Cell> finished_;
};

RR_TARGET_END
