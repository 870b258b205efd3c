// Sets of small integers as words.
#pragma once

#include <bit>
#include <cstdint>

namespace rr {

using Mask = std::uint64_t;
constexpr int kMaskBits = 64;

constexpr Mask bit(int index) { return Mask{1} << index; }
constexpr Mask first_bits(int count) { return count >= kMaskBits ? ~Mask{0} : bit(count) - 1; }
constexpr bool has(Mask mask, int index) { return ((mask >> index) & 1) != 0; }
constexpr bool at_most_one(Mask mask) { return (mask & (mask - 1)) == 0; }
constexpr int words_for(int bits) { return (bits + kMaskBits - 1) / kMaskBits; }

// Removes and returns the lowest member.
constexpr int take_lowest(Mask& mask) {
  const int index = std::countr_zero(mask);
  mask &= mask - 1;
  return index;
}

}  // namespace rr
