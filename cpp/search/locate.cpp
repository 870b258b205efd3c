#include "search/locate.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "numeric/interruption.h"

namespace rr {

bool locate(const Atlas& atlas, const double* points, std::size_t count, bool* inside, std::uint8_t* keys,
            const Engine& engine, Limits limits) {
  constexpr std::size_t kPointsAtOnce = 64;
  const std::size_t inputs = atlas.domain.size();
  std::atomic<std::size_t> next = 0;
  return Team(std::move(limits)).run([&] {
    const std::unique_ptr<Locator> locator = engine.make_locator(atlas);
    for (std::size_t first = next.fetch_add(kPointsAtOnce); first < count; first = next.fetch_add(kPointsAtOnce)) {
      interruption_point();
      for (std::size_t index = first; index < std::min(count, first + kPointsAtOnce); index++) {
        const std::span point(points + (index * inputs), inputs);
        inside[index] = atlas.contains(point);
        if (!inside[index]) continue;
        const Pattern& pattern = locator->locate(point);
        pattern.write_key(keys + (index * pattern.key_bytes()));
      }
    }
  });
}

}  // namespace rr
