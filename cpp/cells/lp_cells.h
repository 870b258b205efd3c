// A cell as a list of half-spaces and a witness: the way that works in any dimension.
//
// The witness shows one side of a plane to have interior. The other is asked of, in turn: the proofs remembered from
// neighbouring cells, the float Solver, and the exact LP.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "cells/cells.h"
#include "cells/lp_rows.h"
#include "numeric/exact_lp.h"

RR_TARGET_BEGIN

template <class Solver>
class LpCells {
 public:
  using State = typename Solver::State;
  using Mark = Arena::Mark;

  // Sides of a batch's planes.
  struct Sides {
    Mask above = 0;
    Mask below = 0;

    [[nodiscard]] Sides with(int plane, bool is_above) const {
      return is_above ? Sides{above | bit(plane), below} : Sides{above, below | bit(plane)};
    }
    [[nodiscard]] bool includes(Sides other) const { return ((other.above & ~above) | (other.below & ~below)) == 0; }
  };

  // For one plane, sets of sides that are proven to leave nothing of the cell in which the batch began.
  struct Proofs {
    static constexpr int kCapacity = 15;
    int made;
    Sides empty[kCapacity];
  };

  struct Cell {
    const State* state;  // Null where the cell is too thin for floats to find a point in it.
    int rows;
    int rows_before_batch;
    Sides sides;
    Proofs* proofs;
    // The last row. A sibling writes over it on the shared stack, so it is put back before each use.
    PlaneSet last;
    int last_plane;
    bool last_above;
  };

  explicit LpCells(Workspace& workspace)
      : plan_(workspace.plan),
        restriction_(workspace.restriction),
        arena_(workspace.arena),
        dimension_(restriction_.dimension()),
        rows_(dimension_),
        solver_(workspace, rows_) {}

  [[nodiscard]] Mark mark() const { return arena_.mark(); }
  void release(const Mark& mark) { arena_.release(mark); }

  Cell root(Mask /*sides*/) { return {solver_.start(), 0, 0, {}, nullptr, {}, 0, false}; }

  [[nodiscard]] bool is_root_wall(int wall) const { return !solver_.needs_wall(wall); }

  // Interval arithmetic on the domain's box.
  void bound(const Cell& /*cell*/, const Planes& planes, SideBits sides) const {
    for (int first = 0; first < planes.size; first += kLanes) {
      if (!plan_.box) {
        sides.set(first, planes.size, 0, 0);
        continue;
      }
      Pack lowest = broadcast(0);
      Pack highest = broadcast(0);
      Pack norm = broadcast(0);
      for (int k = 0; k < dimension_; k++) {
        const Pack plane = load(planes.column(k) + first);
        lowest = lowest + min(plan_.box->lower[k] * plane, plan_.box->upper[k] * plane);
        highest = highest + max(plan_.box->lower[k] * plane, plan_.box->upper[k] * plane);
        norm = norm + abs(plane);
      }
      const Pack doubt = value_error(norm, load(planes.column(dimension_) + first), dimension_, sum_error(0));
      sides.set(first, planes.size, greater(lowest, doubt), greater(-doubt, highest));
    }
  }

  void begin(Cell& cell, const PlaneSet& batch) {
    cell.rows_before_batch = cell.rows;
    cell.sides = {};
    cell.proofs = arena_.allocate<Proofs>(batch.size);
    for (int plane = 0; plane < batch.size; plane++) cell.proofs[plane].made = 0;
  }

  static Survey survey(const Cell& /*cell*/, Mask /*live*/) { return {}; }

  Halves<Cell> split(Cell cell, const PlaneSet& batch, int plane, Mask /*live*/) {
    if (cell.state == nullptr) cell.state = solve_afresh(cell);
    const Sign at_witness = cell.state != nullptr ? sign_at(cell.state->witness, batch, plane) : Sign::zero;
    std::optional<const State*> states[2];
    for (const bool above : {false, true}) {
      states[above] = at_witness == (above ? Sign::positive : Sign::negative) ? cell.state : find_part(cell, batch, plane, above);
    }
    // Both parts rely on this cell's rows being in place, and at least one side has put them there.
    const auto part = [&](bool above) -> std::optional<Cell> {
      if (!states[above]) return std::nullopt;
      if (!states[!above]) return cell;
      return Cell{*states[above], cell.rows + 1, cell.rows_before_batch, cell.sides.with(plane, above), cell.proofs, batch, plane, above};
    };
    return {part(false), part(true)};
  }

  static std::optional<std::uint64_t> count(const Cell& /*cell*/, const PlaneSet& /*batch*/, Mask /*live*/) { return std::nullopt; }

  void probe(const Cell& cell, double* point) const {
    for (int k = 0; k < dimension_; k++) point[k] = cell.state != nullptr ? cell.state->witness.x[k] : 0;
  }

 private:
  // Zero where floats cannot tell; both sides are then searched.
  [[nodiscard]] RR_INLINE Sign sign_at(const Witness& witness, const PlaneSet& batch, int plane) const {
    double value = 0;
    for (int k = 0; k < dimension_; k++) value += batch.column(k)[plane] * witness.x[k];
    const PlaneBounds bounds = batch.bounds(plane, dimension_);
    return std::fabs(value) > bounds.margin + (bounds.slope * witness.error) ? sign_of(value) : Sign::zero;
  }

  void restore_last_row(const Cell& cell) {
    if (cell.rows > 0) rows_.set(cell.rows - 1, cell.last, cell.last_plane, cell.last_above);
  }

  // Nothing if that side has no interior; otherwise its state, which may be null.
  std::optional<const State*> find_part(const Cell& cell, const PlaneSet& batch, int plane, bool above) {
    Proofs& proofs = cell.proofs[plane];
    const Sides sides = cell.sides.with(plane, above);
    bool is_known_empty = false;
    for (int k = 0; k < std::min(proofs.made, Proofs::kCapacity); k++) is_known_empty |= sides.includes(proofs.empty[k]);
    if (is_known_empty) {
      restriction_.counters().add(Event::remembered_proofs);
      return std::nullopt;
    }

    restore_last_row(cell);
    rows_.set(cell.rows, batch, plane, above);
    const Mark start = mark();
    const State* state = nullptr;
    Verdict verdict = Verdict::unsure;
    blocking_.clear();
    if (cell.state != nullptr) {
      restriction_.counters().add(Event::float_lps);
      verdict = solver_.raise(*cell.state, cell.rows, state, blocking_);
    }
    if (verdict == Verdict::feasible) return state;
    release(start);
    if (verdict == Verdict::unsure && has_interior_exactly(cell.rows + 1)) return nullptr;

    Sides used = Sides{}.with(plane, above);
    for (const int row : blocking_) {
      if (row >= cell.rows_before_batch) used = used.with(rows_.info(row).plane, !rows_.info(row).is_negated);
    }
    proofs.empty[proofs.made++ % Proofs::kCapacity] = used;
    return std::nullopt;
  }

  // If not, leaves the rows that the proof used in `blocking_`.
  [[gnu::noinline]] bool has_interior_exactly(int rows) {
    restriction_.tighten();
    restriction_.counters().add(Event::exact_lps);
    blocking_.push_back(rows - 1);
    StrictSystem system{dimension_, rows, [&](int index) {
                          Row row = restriction_.exact(rows_.info(index).id).row(dimension_);
                          if (rows_.info(index).is_negated) negate(row);
                          return row;
                        }, {}};
    // Most ties are contradictions among the rows alone, which need no pass over the box.
    if (!strictly_feasible_point(system, blocking_)) return false;
    system.generators = solver_.exact_generators();
    return !system.generators || strictly_feasible_point(system, blocking_);
  }

  // A cell's state may have been lost to the order of the pivots, not to its shape.
  [[gnu::noinline]] const State* solve_afresh(const Cell& cell) {
    restore_last_row(cell);
    const Mark start = mark();
    const State* state = solver_.start();
    for (int row = 0; row < cell.rows; row++) {
      if (rows_.hold_at(state->witness, row + 1) || solver_.raise(*state, row, state, blocking_) == Verdict::feasible) continue;
      release(start);
      return nullptr;
    }
    return state;
  }

  const Plan& plan_;
  Restriction& restriction_;
  Arena& arena_;
  int dimension_;
  LpRows rows_;
  Solver solver_;
  std::vector<int> blocking_;
};

RR_TARGET_END
