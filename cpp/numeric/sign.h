#pragma once

#include <cstdint>

namespace rr {

// A proven sign. A stage that may fail to decide returns std::optional<Sign>, so zero never means "unsure".
enum class Sign : std::int8_t { negative = -1, zero = 0, positive = 1 };

constexpr Sign operator-(Sign sign) { return static_cast<Sign>(-static_cast<int>(sign)); }

constexpr Sign operator*(Sign a, Sign b) { return static_cast<Sign>(static_cast<int>(a) * static_cast<int>(b)); }

template <class Number>
constexpr Sign sign_of(Number value) {
  return static_cast<Sign>(static_cast<int>(value > 0) - static_cast<int>(value < 0));
}

}  // namespace rr
