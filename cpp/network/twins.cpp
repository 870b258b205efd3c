#include "network/twins.h"

#include <algorithm>
#include <bit>
#include <boost/container_hash/hash.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <numeric>

#include "numeric/interruption.h"

namespace rr {
namespace {

using Key = std::vector<std::int64_t>;
using Identities = std::vector<std::int64_t>;

// Equal keys get equal numbers, and the numbers of different stages never meet.
class Numbering {
 public:
  void next_stage() { known_.clear(); }

  std::int64_t of(const Key& key, int reserved = 1) {
    const auto [entry, is_new] = known_.try_emplace(key, next_);
    if (is_new) next_ += reserved;
    if (is_new && known_.size() % 1024 == 0) interruption_point();
    return entry->second;
  }

 private:
  boost::unordered_flat_map<Key, std::int64_t, boost::hash<Key>> known_;
  std::int64_t next_ = 0;
};

std::int64_t bits(double value) { return std::bit_cast<std::int64_t>(value + 0.0); }

void identify_convolution(const Stage& stage, const Identities& source, Numbering& numbering, Identities& units) {
  Key key;
  for (int block = 0; block < stage.blocks(); block++) {
    key.assign(1, block / stage.linear.positions);
    for (const int input : std::span(stage.window(block), stage.taps))
      key.push_back(input == kAbsent ? -1 : source[input]);
    const std::int64_t first = numbering.of(key, stage.linear.channels);
    for (int channel = 0; channel < stage.linear.channels; channel++)
      units[stage.linear.unit(block, channel)] = first + channel;
  }
}

// The identities of a window's distinct candidates. Later twins are struck from the window.
Key strike_twins(std::span<int> window, const Identities& source) {
  Key distinct;
  for (int& input : window) {
    if (input == kAbsent) continue;
    if (std::ranges::find(distinct, source[input]) == distinct.end()) {
      distinct.push_back(source[input]);
    } else {
      input = kAbsent;
    }
  }
  return distinct;
}

}  // namespace

std::vector<std::vector<int>> windows_without_twins(const Network& network) {
  std::vector<std::vector<int>> windows(network.layers());
  int end = 0;
  for (int layer = 0; layer < network.layers(); layer++) {
    if (network.gates(layer).kind == Kind::max) end = network.gate_stage(layer) + 1;
  }
  std::vector<Identities> identities(end);
  Numbering numbering;
  Key key;
  for (int index = 0; index < end; index++) {
    const Stage& stage = network.stage(index);
    Identities& units = identities[index];
    units.resize(stage.size);
    numbering.next_stage();
    if (stage.kind == Kind::linear && !stage.is_dense()) {
      identify_convolution(stage, identities[stage.source], numbering, units);
      continue;
    }
    if (stage.kind == Kind::max) windows[stage.layer] = stage.windows;
    for (int unit = 0; unit < stage.size; unit++) {
      if (stage.kind == Kind::input) {
        key.assign(1, unit);
      } else if (stage.kind == Kind::max) {
        key = strike_twins(std::span(row_of(windows[stage.layer].data(), unit, stage.taps), stage.taps),
                           identities[stage.source]);
      } else if (stage.is_gate()) {
        key = {identities[stage.source][unit], stage.leaky ? bits(stage.slope[unit]) : 0};
      } else {
        key.clear();
        const double bias = stage.for_each_term(unit, [&](int source, int input, double weight) {
          if (weight != 0) key.insert(key.end(), {identities[source][input], bits(weight)});
        });
        key.push_back(bits(bias));
      }
      units[unit] = numbering.of(key);
    }
  }
  return windows;
}

}  // namespace rr
