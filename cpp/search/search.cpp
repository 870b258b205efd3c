#include "search/search.h"

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <utility>

#include "numeric/interruption.h"

namespace rr {
namespace {

class Search {
 public:
  Search(std::span<Job> jobs, const Engine& engine, Limits limits)
      : jobs_(jobs), engine_(engine), team_(std::move(limits)) {}

  bool run() {
    const bool is_complete = team_.run([this] { Worker(*this).work(); });
    for (Task& task : tasks_) task.job->units.push_back(std::move(task.unit));
    return is_complete;
  }

 private:
  // Without a plan, the task is to make one and to open the job's units.
  struct Task {
    Job* job;
    std::shared_ptr<const Plan> plan;
    Unit unit;
  };

  class Worker final : public Colleagues {
   public:
    explicit Worker(Search& search) : Colleagues(search.wanted_), search_(search) {}
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;
    ~Worker() override { leave_job(); }

    void work() {
      for (std::optional<Task> task = search_.take(false); task; task = search_.take(true)) {
        interrupt_between(*task);
        if (!task->plan) {
          search_.open(*task->job);
          continue;
        }
        if (task->plan != plan_) join_job(*task);
        explorer_->explore(std::move(task->unit), *this, regions_);
      }
    }

    void give(Unit unit) override { search_.add({job_, plan_, std::move(unit)}); }

   private:
    // A stream of small tasks may never reach an interruption point of its own.
    void interrupt_between(Task& task) {
      try {
        interruption_point();
      } catch (const Interrupted&) {
        if (task.plan) search_.add(std::move(task));
        throw;
      }
    }

    void join_job(const Task& task) {
      leave_job();
      job_ = task.job;
      plan_ = task.plan;
      visitor_ = job_->make_visitor ? job_->make_visitor(*plan_) : nullptr;
      explorer_ = search_.engine_.make_explorer(*plan_, visitor_.get());
    }

    void leave_job() {
      if (!explorer_) return;
      {
        const std::scoped_lock lock(search_.team_.mutex);
        job_->regions += static_cast<std::int64_t>(std::exchange(regions_, 0));
        job_->counters += explorer_->counters();
      }
      explorer_.reset();
      visitor_.reset();
    }

    Search& search_;
    Job* job_ = nullptr;
    std::shared_ptr<const Plan> plan_;
    std::unique_ptr<Visitor> visitor_;
    std::unique_ptr<Explorer> explorer_;
    std::uint64_t regions_ = 0;  // Counted one at a time, or a few thousand, so it cannot overflow.
  };

  void open(Job& job) {
    check_units(job.units, *job.network);
    const auto plan = plan_for(job, engine_);
    if (job.keeps_plan) job.plan = plan;
    const bool is_whole = job.units.size() == 1 && job.units[0].empty();
    std::vector<Unit> units = std::exchange(job.units, {});
    if (is_whole && !job.make_visitor && plan->is_first_layer_free && job.network->layers() == 1) {
      job.regions += scaled(1, job.network->gates(0).size);
      return;
    }
    for (Unit& unit : units) add({&job, plan, std::move(unit)});
  }

  void add(Task task) {
    const std::scoped_lock lock(team_.mutex);
    tasks_.push_back(std::move(task));
    update_wanted();
    if (idle_ > 0) team_.notify();
  }

  std::optional<Task> take(bool was_busy) {
    std::unique_lock lock(team_.mutex);
    busy_ -= was_busy ? 1 : 0;
    if (tasks_.empty() && next_job_ == jobs_.size()) {
      idle_++;
      update_wanted();
      if (busy_ == 0) team_.notify();
      team_.wait(lock, [&] { return !tasks_.empty() || busy_ == 0; });
      idle_--;
      if (tasks_.empty()) return std::nullopt;
    }
    busy_++;
    if (tasks_.empty()) return Task{&jobs_[next_job_++], nullptr, {}};
    Task task = std::move(tasks_.back());
    tasks_.pop_back();
    update_wanted();
    return task;
  }

  void update_wanted() { wanted_.store(std::cmp_greater(idle_, tasks_.size()), std::memory_order_relaxed); }

  std::span<Job> jobs_;
  const Engine& engine_;
  Team team_;
  alignas(kAlignment) std::atomic<bool> wanted_ = false;
  // The team's mutex guards these.
  alignas(kAlignment) std::vector<Task> tasks_;
  std::size_t next_job_ = 0;
  int busy_ = 0;
  int idle_ = 0;
};

}  // namespace

void check_units(std::span<const Unit> units, const Network& network) {
  for (const Unit& unit : units) {
    std::vector<std::pair<int, int>> gates;
    for (const auto [layer, gate, state] : unit) {
      if (layer < 0 || layer >= network.layers() || gate < 0 || gate >= network.gates(layer).size || state < 0 ||
          state >= (network.gates(layer).kind == Kind::max ? network.gates(layer).taps : 2)) {
        throw std::invalid_argument("a unit of work names a gate or a state that the network lacks");
      }
      gates.emplace_back(layer, gate);
    }
    std::ranges::sort(gates);
    if (std::ranges::adjacent_find(gates) != gates.end())
      throw std::invalid_argument("a unit of work names a gate twice");
  }
}

std::shared_ptr<const Plan> plan_for(const Job& job, const Engine& engine) {
  if (job.plan) return job.plan;
  const auto plan = std::make_shared<Plan>(make_plan(job.network, job.domain, job.cells));
  engine.reduce(*plan);
  return plan;
}

bool search(std::span<Job> jobs, const Engine& engine, Limits limits) {
  return Search(jobs, engine, std::move(limits)).run();
}

}  // namespace rr
