// The patterns just beyond a facet F.
//
// A condition is first restricted to F's plane. If it vanishes there, it is a multiple of that plane, and its sign
// beyond is known. Otherwise it keeps the sign that it had, since the network is continuous, until a step has flipped.
// From there on, gates may cut F, and each state that an exact LP finds room for is followed.
#include <algorithm>
#include <optional>
#include <stdexcept>
#include <utility>

#include "numeric/elimination.h"
#include "numeric/exact_lp.h"
#include "numeric/interruption.h"
#include "regions/inspector.h"

namespace rr {

class Crossing {
 public:
  Crossing(Inspector& inspector, const Form& facet)
      : inspector_(inspector),
        network_(inspector.network()),
        home_(inspector.pattern()),
        facet_(facet.row(inspector.dimension())) {
    if (facet.window.empty()) throw std::invalid_argument("a facet cannot be a constant");
    pivot_ = facet.first;
  }

  std::vector<std::vector<std::uint8_t>> keys() {
    const std::vector<std::uint8_t> home = key_of(home_);
    if (can_jump()) list_facet_rows();
    std::vector<std::vector<std::uint8_t>> found;
    for (paths_.push_back({home, 0, 0, false, {}}); !paths_.empty();) {
      Path path = std::move(paths_.back());
      paths_.pop_back();
      inspector_.select(path.key);
      if (follow(path)) found.push_back(key_of(inspector_.pattern()));
    }
    inspector_.select(home);
    return found;
  }

 private:
  // The states before (layer, gate) are settled, on the part of F where `rows` are positive.
  struct Path {
    std::vector<std::uint8_t> key;
    int layer;
    int gate;
    bool has_jumped;
    std::vector<Row> rows;
  };

  static std::vector<std::uint8_t> key_of(const Pattern& pattern) {
    std::vector<std::uint8_t> key(pattern.key_bytes());
    pattern.write_key(key.data());
    return key;
  }

  [[nodiscard]] bool can_jump() const {
    for (int layer = 0; layer + 1 < network_.layers(); layer++) {
      if (network_.gates(layer).kind == Kind::step) return true;
    }
    return false;
  }

  // Nothing if the form is a multiple of F's plane.
  [[nodiscard]] std::optional<Row> on_facet(const Form& form) const {
    Row row = form.row(inspector_.dimension());
    eliminate(row, facet_, pivot_, static_cast<int>(facet_[pivot_].sign()));
    if (std::ranges::all_of(row, &Integer::is_zero)) return std::nullopt;
    return row;
  }

  [[nodiscard]] bool multiple_holds_beyond(const Condition& condition) const {
    if (condition.form.is_zero()) return condition.holds_at_zero;
    return condition.form.window[0].sign() != facet_[pivot_].sign();
  }

  void list_facet_rows() {
    const auto add = [&](const Form& form) {
      if (std::optional<Row> row = on_facet(form)) facet_rows_.push_back(std::move(*row));
    };
    add(Form::coordinate(0));
    std::ranges::for_each(inspector_.walls(), add);
    for (int layer = 0; layer < network_.layers(); layer++) {
      for (int gate = 0; gate < network_.gates(layer).size; gate++) {
        for (const Condition& condition : inspector_.conditions(layer, gate, home_.state(layer, gate)))
          add(condition.form);
      }
    }
  }

  [[nodiscard]] bool has_room(const std::vector<Row>& rows) const {
    const auto own = static_cast<int>(facet_rows_.size());
    std::vector<int> used;
    const auto row = [&](int index) { return index < own ? facet_rows_[index] : rows[index - own]; };
    return strictly_feasible_point({inspector_.dimension(), own + static_cast<int>(rows.size()), row, {}}, used)
        .has_value();
  }

  // The path's rows with this state's added, if the state occurs beyond F.
  std::optional<std::vector<Row>> allows(const Path& path, int state) {
    const int old = home_.state(path.layer, path.gate);
    std::vector<Row> rows = path.rows;
    for (const Condition& condition : inspector_.conditions(path.layer, path.gate, state)) {
      std::optional<Row> row = on_facet(condition.form);
      if (!row) {
        if (!multiple_holds_beyond(condition)) return std::nullopt;
      } else if (path.has_jumped) {
        rows.push_back(std::move(*row));
      } else if (state != old && (condition.rival < 0 || condition.rival == old)) {
        return std::nullopt;
      }
    }
    if (path.has_jumped && !has_room(rows)) return std::nullopt;
    return rows;
  }

  // Runs to the last gate. Where a gate allows several states, it leaves a path for each and returns false.
  bool follow(Path& path) {
    Pattern& pattern = inspector_.pattern_;
    for (; path.layer < network_.layers(); path.layer++, path.gate = 0) {
      const Stage& gates = network_.gates(path.layer);
      for (; path.gate < gates.size; path.gate++) {
        interruption_point();
        std::vector<std::pair<int, std::vector<Row>>> options;
        for (int state = 0; state < (gates.kind == Kind::max ? gates.taps : 2); state++) {
          if (gates.kind == Kind::max && gates.window(path.gate)[state] == kAbsent) continue;
          if (auto rows = allows(path, state)) options.emplace_back(state, std::move(*rows));
        }
        for (auto& [state, rows] : options) {
          pattern.set_state(path.layer, path.gate, state);
          if (options.size() > 1) paths_.push_back({key_of(pattern), path.layer, path.gate + 1, true, std::move(rows)});
        }
        if (options.size() != 1) return forget_from(path.layer);
      }
      for (int gate = 0; gate < gates.size && gates.kind == Kind::step; gate++) {
        path.has_jumped = path.has_jumped || pattern.state(path.layer, gate) != home_.state(path.layer, gate);
      }
      inspector_.maps_.forget(path.layer + 1);
    }
    return true;
  }

  bool forget_from(int changed_layer) {
    for (int layer = changed_layer + 1; layer <= network_.layers(); layer++) inspector_.maps_.forget(layer);
    return false;
  }

  Inspector& inspector_;
  const Network& network_;
  Pattern home_;
  Row facet_;
  int pivot_;
  std::vector<Row> facet_rows_;
  std::vector<Path> paths_;
};

std::vector<std::vector<std::uint8_t>> Inspector::neighbours(const Form& facet) {
  try {
    return Crossing(*this, facet).keys();
  } catch (...) {
    maps_.forget_all();
    throw;
  }
}

}  // namespace rr
