#include "network/pattern.h"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <utility>

namespace rr {
namespace {

std::uint32_t reversed(std::uint32_t x) {
  x = ((x & 0x55555555U) << 1) | ((x >> 1) & 0x55555555U);
  x = ((x & 0x33333333U) << 2) | ((x >> 2) & 0x33333333U);
  x = ((x & 0x0f0f0f0fU) << 4) | ((x >> 4) & 0x0f0f0f0fU);
  return __builtin_bswap32(x);
}

}  // namespace

Pattern::Pattern(const Network& network) : network_(&network), offsets_{0} {
  std::size_t bits = 0;
  for (int layer = 0; layer < network.layers(); layer++) {
    const Stage& gates = network.gates(layer);
    offsets_.push_back(offsets_.back() + (gates.kind == Kind::max ? gates.size : words_for(gates.size)));
    bits += static_cast<std::size_t>(gates.size) * state_bits(gates);
  }
  words_.resize(offsets_.back());
  key_bytes_ = static_cast<int>(std::max<std::size_t>(1, (bits + 7) / 8));
}

int Pattern::state_bits(const Stage& gates) {
  return gates.kind == Kind::max ? static_cast<int>(std::bit_width(static_cast<unsigned>(gates.taps - 1))) : 1;
}

void Pattern::write_key(std::uint8_t* key) const {
  std::uint8_t* const end = key + key_bytes_;
  std::uint64_t waiting = 0;
  int waiting_bits = 0;
  const auto append = [&](std::uint64_t field, int bits) {
    waiting = (waiting << bits) | field;
    waiting_bits += bits;
    if (waiting_bits < 32) return;
    waiting_bits -= 32;
    for (int shift = 24; shift >= 0; shift -= 8) *key++ = static_cast<std::uint8_t>(waiting >> (waiting_bits + shift));
  };
  for (int layer = 0; layer < network_->layers(); layer++) {
    const Stage& gates = network_->gates(layer);
    if (gates.kind == Kind::max) {
      for (int unit = 0; unit < gates.size; unit++) append(winner(layer, unit), state_bits(gates));
      continue;
    }
    for (int unit = 0; unit < gates.size; unit += 32) {
      const int bits = std::min(32, gates.size - unit);
      append(reversed(static_cast<std::uint32_t>(words(layer)[unit >> 6] >> (unit & 63))) >> (32 - bits), bits);
    }
  }
  waiting <<= 32 - waiting_bits;
  for (int shift = 24; key < end; shift -= 8) *key++ = static_cast<std::uint8_t>(waiting >> shift);
}

int Pattern::read_key(std::span<const std::uint8_t> key) {
  if (std::cmp_not_equal(key.size(), key_bytes_)) throw std::invalid_argument("the pattern is of another network");
  auto next = key.begin();
  std::uint64_t waiting = 0;
  int waiting_bits = 0;
  const auto take = [&](int bits) {
    for (; waiting_bits < bits; waiting_bits += 8) waiting = (waiting << 8) | *next++;
    waiting_bits -= bits;
    return static_cast<std::uint32_t>((waiting >> waiting_bits) & first_bits(bits));
  };
  // Nothing changes unless the whole key is valid.
  incoming_.assign(words_.size(), 0);
  for (int layer = 0; layer < network_->layers(); layer++) {
    const Stage& gates = network_->gates(layer);
    Mask* const words = incoming_.data() + offsets_[layer];
    for (int unit = 0; unit < gates.size && gates.kind == Kind::max; unit++) {
      words[unit] = take(state_bits(gates));
      if (std::cmp_greater_equal(words[unit], gates.taps) || gates.window(unit)[words[unit]] == kAbsent) {
        throw std::invalid_argument("the pattern gives a maximum a state that it lacks");
      }
    }
    for (int unit = 0; unit < gates.size && gates.kind != Kind::max; unit += 32) {
      const int bits = std::min(32, gates.size - unit);
      words[unit >> 6] |= Mask{reversed(take(bits) << (32 - bits))} << (unit & 63);
    }
  }
  const auto same_words = static_cast<std::size_t>(std::ranges::mismatch(words_, incoming_).in1 - words_.begin());
  std::ranges::copy(incoming_, words_.begin());
  return static_cast<int>(std::ranges::upper_bound(offsets_, same_words) - offsets_.begin()) - 1;
}

}  // namespace rr
