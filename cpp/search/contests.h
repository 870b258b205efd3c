// Narrows down which candidate of each maximum can win on a cell.
#pragma once

#include <algorithm>
#include <span>

#include "cells/cells.h"

RR_TARGET_BEGIN

// A gate and the columns of its window that are still in the running, in ascending order.
struct Contest {
  int gate;
  int size;
  int* columns;

  [[nodiscard]] std::span<int> all() const { return {columns, columns + size}; }
};

template <class Cells>
class Contests {
 public:
  Contests(Workspace& workspace, Cells& cells)
      : workspace_(workspace),
        restriction_(workspace.restriction),
        cells_(cells),
        dimension_(restriction_.dimension()) {}

  // The contests of a layer that has just been entered. Those with one candidate are decided, and left out.
  std::span<Contest> open(int layer) {
    const Network& network = *workspace_.plan.network;
    const Stage& gates = network.gates(layer);
    const Stage& source = network.stage(gates.source);
    const bool after_relu = source.kind == Kind::hinge && !source.leaky;
    auto* const contests = workspace_.arena.allocate<Contest>(gates.size);
    int* columns = workspace_.arena.allocate<int>(gates.windows.size());
    int count = 0;
    for (int gate = 0; gate < gates.size; gate++) {
      const int* const window = row_of(workspace_.plan.max_windows[layer].data(), gate, gates.taps);
      int size = 0;
      int first_zero = -1;
      for (int column = 0; column < gates.taps; column++) {
        if (window[column] == kAbsent) continue;
        // A ReLU that is on beats all that are off, and those tie with each other.
        const bool is_off = after_relu && !restriction_.pattern().is_on(source.layer, window[column]);
        if (is_off && first_zero < 0) first_zero = column;
        columns[size] = column;
        size += is_off ? 0 : 1;
      }
      if (size <= 1) {
        restriction_.pattern().set_winner(layer, gate, size == 1 ? columns[0] : first_zero);
        continue;
      }
      contests[count++] = {gate, size, columns};
      columns += size;
    }
    return {contests, contests + count};
  }

  // Drops the candidates that the filter proves to be below a guessed leader, and decides the contests left with one.
  std::span<Contest> narrow(const typename Cells::Cell& cell, int layer, std::span<const Contest> contests) {
    if (contests.empty()) return {};
    Arena& arena = workspace_.arena;
    const Stage& gates = workspace_.plan.network->gates(layer);
    std::size_t candidates = 0;
    for (const Contest& contest : contests) candidates += contest.size;
    auto* const remaining = arena.allocate<Contest>(contests.size());
    int* columns = arena.allocate<int>(candidates);

    const Arena::Mark scratch = arena.mark();
    const auto rivals = static_cast<int>(candidates - contests.size());
    const int stride = padded(rivals);
    auto* const leads = arena.allocate<double>(static_cast<std::size_t>(stride) * (dimension_ + 1));
    auto* const leaders = arena.allocate<int>(contests.size());
    auto* const probe = arena.allocate<double>(padded(dimension_));
    cells_.probe(cell, probe);
    int rival = 0;
    for (std::size_t k = 0; k < contests.size(); k++) {
      const int* const window = gates.window(contests[k].gate);
      leaders[k] = leader(gates.source, window, contests[k], probe);
      for (const int column : contests[k].all()) {
        if (column == leaders[k]) continue;
        row_of(leads, dimension_, stride)[rival] =
            restriction_.read_difference(gates.source, window[leaders[k]], window[column], leads + rival, stride);
        rival++;
      }
    }
    const SideBits sides{arena.allocate<Mask>(words_for(rivals)), arena.allocate<Mask>(words_for(rivals))};
    cells_.bound(cell, {leads, stride, rivals}, sides);
    restriction_.counters().add(Event::filtered_planes, rivals);

    int count = 0;
    rival = 0;
    for (std::size_t k = 0; k < contests.size(); k++) {
      int size = 0;
      for (const int column : contests[k].all()) {
        const bool is_leader = column == leaders[k];
        columns[size] = column;
        size += is_leader || !has(sides.above[rival / kMaskBits], rival % kMaskBits) ? 1 : 0;
        rival += is_leader ? 0 : 1;
      }
      restriction_.pattern().set_winner(layer, contests[k].gate, leaders[k]);
      if (size == 1) continue;
      remaining[count++] = {contests[k].gate, size, columns};
      columns += size;
    }
    arena.release(scratch);
    return {remaining, remaining + count};
  }

 private:
  [[nodiscard]] RR_INLINE int leader(int source, const int* window, const Contest& contest, const double* probe) const {
    int best = contest.columns[0];
    double highest = -kInfinity;
    for (const int column : contest.all()) {
      const double* const record = restriction_.floats().record(source, window[column]);
      double value = 0;
      for (int k = 0; k < dimension_; k++) value += record[k] * probe[k];
      best = value > highest ? column : best;
      highest = std::max(highest, value);
    }
    return best;
  }

  Workspace& workspace_;
  Restriction& restriction_;
  Cells& cells_;
  int dimension_;
};

RR_TARGET_END
