// The arithmetic of an affine stage: sums of weights times float maps, with a bound on their error.
//
// Notation. A unit's map is `dimension` coefficients and a radius: the true coefficients lie within the radius of
// them, in the 1-norm. In double-double, `dimension` low parts follow the radius.
// A *record* is one unit's map, contiguous, whose radius also covers its share of the reader's rounding.
// A *column* is one of those numbers for consecutive units.
#pragma once

#include <algorithm>
#include <span>

#include "numeric/pack.h"
#include "numeric/rounding.h"

RR_TARGET_BEGIN

struct Term {
  const double* record;
  std::ptrdiff_t row;  // Offset of the weights by which the record enters each output.
};

struct Product {
  std::span<const Term> terms;
  const double* bias;  // Null to add to what the columns hold.
  double rounding;     // The share of a term's magnitude that summing may lose.
  int dimension;
  int outputs;  // A whole number of packs.
  double* columns;
  int stride;
  int record_step = 1;  // Between a record's numbers. Only plain doubles may use another.

  [[nodiscard]] double* column(int k) const { return row_of(columns, k, stride); }
};

// The radius of the record of a unit times a factor of that size. It is zero only if the unit is exactly zero.
template <class Number>
RR_INLINE Number record_radius(Number norm, Number radius, Number factor, double quantum, double rounding) {
  // Floats and true values are all multiples of the quantum, so a smaller radius proves them equal.
  const Number bound = where_positive(splat<Number>(quantum) - radius, splat<Number>(0), radius) + (rounding * norm);
  return where_positive(bound + norm, (kInflate * (factor * bound)) + splat<Number>(kUnderflow), bound + norm);
}

RR_INLINE Pack initial_coefficient(const Product& product, int k, int output) {
  if (product.bias == nullptr) return load(product.column(k) + output);
  return k == 0 ? load(product.bias + output) : broadcast(0);
}

RR_INLINE Pack initial_radius(const Product& product, int output) {
  if (product.bias == nullptr) return load(product.column(product.dimension) + output);
  return multiply_add(product.rounding, abs(load(product.bias + output)), broadcast(kUnderflow));
}

// Columns first .. first + kColumns of kPacks packs of outputs, and their radii if asked, summed in registers.
template <int kColumns, int kPacks, bool kRadius, class Real>
RR_INLINE void multiply_tile(const Product& product, const Real* weights, int first, int output) {
  Pack total[kPacks][kColumns];
  Pack radius[kPacks];
  RR_UNROLL for (int p = 0; p < kPacks; p++) {
    RR_UNROLL for (int k = 0; k < kColumns; k++) {
      total[p][k] = initial_coefficient(product, first + k, output + (p * kLanes));
    }
    if constexpr (kRadius) radius[p] = initial_radius(product, output + (p * kLanes));
  }
  for (const Term& term : product.terms) {
    RR_UNROLL for (int p = 0; p < kPacks; p++) {
      const Pack weight = load(row_of(weights + term.row + output, p, kLanes));
      RR_UNROLL for (int k = 0; k < kColumns; k++) {
        total[p][k] = multiply_add(*row_of(term.record, first + k, product.record_step), weight, total[p][k]);
      }
      if constexpr (kRadius)
        radius[p] = multiply_add(*row_of(term.record, first + kColumns, product.record_step), abs(weight), radius[p]);
    }
  }
  RR_UNROLL for (int p = 0; p < kPacks; p++) {
    RR_UNROLL for (int k = 0; k < kColumns; k++)
        store(row_of(product.column(first + k) + output, p, kLanes), total[p][k]);
    if constexpr (kRadius) store(row_of(product.column(first + kColumns) + output, p, kLanes), radius[p]);
  }
}

template <int kColumns, bool kRadius, class Real>
void multiply_columns(const Product& product, const Real* weights, int first) {
  constexpr int kPacks = std::clamp(kRegisters * 5 / 8 / kParts / (kColumns + 1), 1, 4);
  int output = 0;
  if constexpr (kPacks > 1) {
    for (; output + (kPacks * kLanes) <= product.outputs; output += kPacks * kLanes) {
      multiply_tile<kColumns, kPacks, kRadius>(product, weights, first, output);
    }
  }
  for (; output < product.outputs; output += kLanes) {
    multiply_tile<kColumns, 1, kRadius>(product, weights, first, output);
  }
}

template <class Real>
RR_INLINE void multiply(const Product& product, const Real* weights) {
  constexpr int kMostColumns = kRegisters / kParts > 8 ? 8 : 6;
  int first = 0;
  for (; product.dimension - first > kMostColumns; first += kMostColumns) {
    multiply_columns<kMostColumns, false>(product, weights, first);
  }
  with_constant<kMostColumns>(product.dimension - first,
                              [&](auto columns) { multiply_columns<columns(), true>(product, weights, first); });
}

// An unevaluated sum high + low, for doubles or packs.
template <class Number>
struct DoubleDouble {
  Number high;
  Number low;

  // Knuth's two-sum: exact, and leaves |low| <= roundoff * |high|.
  RR_INLINE static DoubleDouble sum(Number a, Number b) {
    const Number total = a + b;
    const Number part_of_b = total - a;
    return {total, (a - (total - part_of_b)) + (b - part_of_b)};
  }

  // Only the additions into `low`, and the product with the other's low part, round.
  RR_INLINE void add_product(Number weight, DoubleDouble other) {
    const Number product = weight * other.high;
    const DoubleDouble total = sum(high, product);
    high = total.high;
    low = low + (total.low + (product_error(weight, other.high, product) + (weight * other.low)));
  }

  [[nodiscard]] RR_INLINE DoubleDouble normalized() const { return sum(high, low); }
};

// What sum_error is for plain doubles: `low` stays within sum_error of the terms' magnitudes, and is itself such a sum.
constexpr double double_double_error(double terms) { return 2 * sum_error(terms + 2) * sum_error(terms + 2); }

template <int kColumns, class Real>
void multiply_double_double_columns(const Product product, const Real* weights, int first) {
  const int to_low = product.dimension + 1;
  for (int output = 0; output < product.outputs; output += kLanes) {
    DoubleDouble<Pack> total[kColumns];
    RR_UNROLL for (int k = 0; k < kColumns; k++) {
      total[k] = {initial_coefficient(product, first + k, output),
                  initial_coefficient(product, first + k + to_low, output)};
    }
    Pack radius = initial_radius(product, output);
    for (const Term& term : product.terms) {
      const Pack weight = load(weights + term.row + output);
      RR_UNROLL for (int k = 0; k < kColumns; k++) {
        total[k].add_product(weight, {broadcast(term.record[first + k]), broadcast(term.record[first + k + to_low])});
      }
      radius = multiply_add(term.record[product.dimension], abs(weight), radius);
    }
    RR_UNROLL for (int k = 0; k < kColumns; k++) {
      const DoubleDouble<Pack> result = total[k].normalized();
      store(product.column(first + k) + output, result.high);
      store(product.column(first + k + to_low) + output, result.low);
    }
    if (first == 0) store(product.column(product.dimension) + output, radius);
  }
}

template <class Real>
void multiply_double_double(const Product& product, const Real* weights) {
  constexpr int kMostColumns = 3;
  for (int first = 0; first < product.dimension; first += kMostColumns) {
    with_constant<kMostColumns>(std::min(kMostColumns, product.dimension - first), [&](auto columns) {
      multiply_double_double_columns<columns()>(product, weights, first);
    });
  }
}

RR_TARGET_END
