#include "numeric/interruption.h"

#include <utility>

namespace rr {
namespace {
thread_local InterruptionScope* innermost = nullptr;
}

InterruptionScope::InterruptionScope(std::function<void()> check)
    : check_(std::move(check)), outer_(std::exchange(innermost, this)) {}

InterruptionScope::~InterruptionScope() { innermost = outer_; }

void interruption_point() {
  if (innermost != nullptr) innermost->check_();
}

}  // namespace rr
