// Exact integers. Those that fit a machine word, as nearly all do in tie-heavy networks, never reach the heap.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "numeric/sign.h"

namespace rr {

class Integer {
 public:
  Integer() = default;
  Integer(std::int64_t value) : small_(value) {}  // NOLINT(google-explicit-constructor)
  Integer(const Integer& other) : small_(other.small_), big_(other.big_ ? clone(*other.big_) : nullptr) {}
  Integer(Integer&&) noexcept = default;
  Integer& operator=(Integer&&) noexcept = default;
  Integer& operator=(const Integer& other) { return *this = Integer(other); }
  ~Integer() = default;

  [[nodiscard]] Sign sign() const { return sign_of(small_); }
  [[nodiscard]] bool is_zero() const { return small_ == 0; }

  void add_product(const Integer& a, const Integer& b) {
    std::int64_t result = 0;
    if (!big_ && !a.big_ && !b.big_ && !__builtin_mul_overflow(a.small_, b.small_, &result) &&
        !__builtin_add_overflow(result, small_, &result) && result != kExcluded) {
      small_ = result;
    } else if (!a.is_zero() && !b.is_zero()) {
      add_big_product(a, b);
    }
  }

  Integer& operator+=(const Integer& other) {
    add_product(other, 1);
    return *this;
  }

  friend Integer operator*(const Integer& a, const Integer& b) {
    Integer product;
    product.add_product(a, b);
    return product;
  }

  Integer operator-() const { return *this * -1; }

  // The division must leave no remainder.
  void divide_exactly(const Integer& divisor) {
    if (big_ || divisor.big_) {
      divide_big(divisor);
    } else {
      small_ /= divisor.small_;
    }
  }

  // Multiplies by 2^bits. A negative shift must drop only zeros.
  void shift(std::int64_t bits);

  [[nodiscard]] std::int64_t bit_length() const;
  [[nodiscard]] std::int64_t trailing_zeros() const;

  // The value times 2^exponent, within 2 units of roundoff, and exact for up to 53 bits, barring over- and underflow.
  [[nodiscard]] double to_double(std::int64_t exponent) const;

  // In [0, modulus), for a modulus below 2^63.
  [[nodiscard]] std::uint64_t residue(std::uint64_t modulus) const;

  // For a value of fewer than 64 bits.
  [[nodiscard]] std::int64_t word() const { return small_; }

  [[nodiscard]] std::string hexadecimal() const;
  // Takes "0x1f" and "-0x1f".
  static Integer parse(const std::string& text);

  friend Integer gcd(const Integer& a, const Integer& b);

 private:
  friend class ProductSums;
  struct Big;
  struct Release {
    void operator()(Big* big) const;
  };
  static constexpr std::int64_t kExcluded = std::numeric_limits<std::int64_t>::min();

  static Big* clone(const Big& big);
  const Big& view(Big& scratch) const;
  Big& widen();
  void narrow();
  void add_big_product(const Integer& a, const Integer& b);
  void divide_big(const Integer& divisor);

  // The value where it fits, and otherwise its sign. Never kExcluded, so that it can be negated.
  std::int64_t small_ = 0;
  std::unique_ptr<Big, Release> big_;
};

// A plane or a point in homogeneous coordinates, up to a positive factor.
using Row = std::vector<Integer>;

// A row of long sums. Carries wait until the end, so a product costs about one multiplication for each limb.
class ProductSums {
 public:
  explicit ProductSums(std::size_t size) : size_(size) {}

  // Adds the entries, times the factor, to the sums from `first` on.
  void add(std::size_t first, std::span<const Integer> entries, const Integer& factor);

  [[nodiscard]] Integer total(std::size_t index) const;

 private:
  __extension__ using Column = __int128;
  class Limbs;

  std::size_t size_;
  std::vector<Column> columns_;  // Every sum's lowest limb, then every sum's next.
};

Integer dot(const Row& a, const Row& b);
void negate(Row& row);

// Divides out the entries' common factor.
void make_primitive(Row& row);

}  // namespace rr
