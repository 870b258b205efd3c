#include "regions/merging.h"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <boost/sort/pdqsort/pdqsort.hpp>
#include <cmath>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <utility>

#include "regions/adjacency.h"
#include "regions/float_outputs.h"
#include "regions/inspector.h"

namespace rr {
namespace {

// Encloses the value of a region's map at one generic point.
struct Signature {
  double low = -kInfinity;
  double high = kInfinity;
  std::size_t row = 0;
};

Coordinates generic_point(const Job& job) {
  Coordinates point = fitted_coordinates(job.domain, *job.network);
  std::mt19937_64 random;  // NOLINT(bugprone-random-generator-seed): any fixed point will do
  for (std::size_t k = 0; k < point.offset.size(); k++) {
    const double moved = point.offset[k] + (point.scale[k] * std::uniform_real_distribution(-1.0, 1.0)(random));
    if (std::isfinite(moved)) point.offset[k] = moved;
    point.scale[k] = 0;
    point.index[k] = 0;
  }
  point.dimension = 1;
  return point;
}

// Lists the rows whose intervals meet another's, and returns the number of disjoint clusters.
std::int64_t find_overlaps(std::vector<Signature>& signatures, std::vector<std::size_t>& overlapping) {
  boost::sort::pdqsort_branchless(signatures.begin(), signatures.end(),
                                  [](const Signature& a, const Signature& b) { return a.low < b.low; });
  std::int64_t clusters = 0;
  for (std::size_t first = 0, end = 0; first < signatures.size(); first = end, clusters++) {
    double high = signatures[first].high;
    for (end = first + 1; end < signatures.size() && signatures[end].low <= high; end++)
      high = std::max(high, signatures[end].high);
    for (std::size_t k = first; k < end && end - first > 1; k++) overlapping.push_back(signatures[k].row);
  }
  std::ranges::sort(overlapping);
  return clusters;
}

// Numbers the distinct exact maps.
class MapRegistry {
 public:
  explicit MapRegistry(const Network& network) : network_(network), bottlenecks_(network.bottlenecks(true)) {}

  std::int64_t identify(Inspector& inspector) {
    const std::optional<int> dead = dead_layer(inspector.pattern());
    if (dead) {
      const std::scoped_lock lock(mutex_);
      if (const auto known = behind_dead_layer_.find(*dead); known != behind_dead_layer_.end()) return known->second;
    }
    // Forms are normalised, so equal maps are equal text.
    const int stage = network_.stage(network_.stage_count() - 1).source;
    std::string text;
    for (const Form& form : inspector.forms(stage)) {
      text.append(std::to_string(form.exponent))
          .append(" ")
          .append(std::to_string(form.window.empty() ? 0 : form.first));
      text.append(" ").append(form.constant.hexadecimal());
      for (const Integer& entry : form.window) text.append(" ").append(entry.hexadecimal());
      text.append(";");
    }
    const std::scoped_lock lock(mutex_);
    const std::int64_t number = numbers_.try_emplace(std::move(text), numbers_.size()).first->second;
    if (dead) behind_dead_layer_[*dead] = number;
    return number;
  }

  [[nodiscard]] std::size_t size() const { return numbers_.size(); }

 private:
  // A layer of ReLUs that are all off, and that the output depends on alone, fixes the map.
  [[nodiscard]] std::optional<int> dead_layer(const Pattern& pattern) const {
    for (int layer = 0; layer < network_.layers(); layer++) {
      const Stage& gates = network_.gates(layer);
      if (!gates.is_relu() || !bottlenecks_[network_.gate_stage(layer)]) continue;
      if (std::ranges::all_of(std::span(pattern.words(layer), words_for(gates.size)),
                              [](Mask word) { return word == 0; }))
        return layer;
    }
    return std::nullopt;
  }

  const Network& network_;
  std::vector<bool> bottlenecks_;
  std::mutex mutex_;  // Guards the two maps.
  std::map<std::string, std::int64_t> numbers_;
  std::map<int, std::int64_t> behind_dead_layer_;
};

// Gives a group to each row whose map another row shares. Returns false if it was stopped.
bool group_by_map(const Job& job, const std::shared_ptr<const Network>& outputs, Keys keys,
                  const std::vector<std::size_t>& rows, std::vector<std::int64_t>& groups, const Limits& limits) {
  MapRegistry registry(*outputs);
  Shares shares(rows.size(), 16);
  const bool is_complete = Team(limits).run([&] {
    Inspector inspector(outputs, job.domain);
    shares.for_each([&](std::size_t k) {
      inspector.select(keys[rows[k]]);
      groups[rows[k]] = registry.identify(inspector);
    });
  });
  if (!is_complete) return false;
  std::vector<std::size_t> members(registry.size());
  for (const std::size_t row : rows) members[groups[row]]++;
  for (const std::size_t row : rows) groups[row] = members[groups[row]] > 1 ? groups[row] : kNoGroup;
  return true;
}

}  // namespace

Merging merge(const Job& job, const std::shared_ptr<const Network>& outputs, Keys keys, bool bound_only,
              const Engine& engine, const Limits& limits) {
  const DefaultFloatMode float_mode;
  check_domain(job.domain, *outputs);
  std::vector<Signature> signatures(keys.count);
  const auto sign = [&](std::size_t row, const Planes& map) {
    const double value = map.column(0)[0];
    const double radius = (map.column(1)[0] + (sum_error(2) * std::fabs(value))) * kInflate;
    signatures[row] = std::isfinite(radius) ? Signature{value - radius, value + radius, row} : Signature{.row = row};
  };
  if (!for_each_output(*outputs, generic_point(job), keys, sign, engine, limits)) return {{}, keys.count > 0 ? 1 : 0};
  std::vector<std::size_t> overlapping;
  Merging result{{}, find_overlaps(signatures, overlapping)};
  signatures = {};

  std::vector<std::int64_t> groups(keys.count, kNoGroup);
  if (bound_only || !group_by_map(job, outputs, keys, overlapping, groups, limits)) return result;
  std::optional<std::vector<Contact>> contacts = std::vector<Contact>();
  if (std::ranges::any_of(groups, [](std::int64_t group) { return group != kNoGroup; })) {
    contacts = find_contacts(job, keys, groups, engine, limits);
  }
  if (!contacts) return result;

  boost::disjoint_sets_with_storage<> components(keys.count);
  for (const Contact& contact : *contacts) components.union_set<std::size_t>(contact.region, contact.neighbour);
  result = {std::move(groups), 0};
  std::ranges::fill(result.labels, kNoGroup);
  for (std::size_t row = 0; row < keys.count; row++) {
    std::int64_t& label = result.labels[components.find_set(row)];
    if (label == kNoGroup) label = result.count++;
    result.labels[row] = label;
  }
  return result;
}

}  // namespace rr
