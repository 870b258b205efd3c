#include "search/expansion.h"

#include <atomic>
#include <utility>

#include "numeric/interruption.h"

namespace rr {
namespace {

// Holds what an explorer sets aside while it builds its root.
class Shelf final : public Colleagues {
 public:
  Shelf() : Colleagues(kNever) {}
  void give(Unit unit) override { units.push_back(std::move(unit)); }

  std::vector<Unit> units;

 private:
  static inline const std::atomic<bool> kNever = false;
};

}  // namespace

bool expand(const Plan& plan, std::span<const Unit> units, int levels, std::span<Expansion> results,
            const Engine& engine, Limits limits) {
  check_units(units, *plan.network);
  Shares shares(units.size(), 1);
  return Team(std::move(limits)).run([&] {
    const std::unique_ptr<Explorer> explorer = engine.make_explorer(plan, nullptr);
    Shelf shelf;
    shares.for_each([&](std::size_t index) {
      for (shelf.give(units[index]); !shelf.units.empty();) {
        interruption_point();
        Unit unit = std::move(shelf.units.back());
        shelf.units.pop_back();
        explorer->stop_at(units[index].size() + levels, &results[index].branches);
        explorer->explore(std::move(unit), shelf, results[index].regions);
      }
    });
  });
}

}  // namespace rr
