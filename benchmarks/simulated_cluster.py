"""A SIMULATION, not a measurement, of the efficiency on many cores. Run long_run.py first.

python benchmarks/simulated_cluster.py

The package's own rules deal the recorded units into tasks. The model is one scheduler that takes a fixed time for each
task, a fixed delay each way, one queue, and equal cores that never fail. A recorded unit's own slice cannot be
divided. A longer job is modelled by stretching every slice, which makes it coarser than it would really be.
"""

import heapq
from collections import deque
from itertools import count

import numpy as np

import harness
from relu_regions.jobs.sharing import TASKS_PER_THREAD, deal, task_seconds

CORES = (2, 64, 1024)
STRETCHES = (1, 100, 1000)
SCHEDULER_SECONDS = 0.002
DELAY_SECONDS = 0.01


class Unit:
    """A node of the recorded tree. Its length is its number of choices, as a real unit's is."""

    __slots__ = ("children", "choices", "seconds")

    def __init__(self, choices, seconds):
        self.choices, self.seconds, self.children = choices, seconds, []

    def __len__(self):
        return self.choices


def recorded_tree(sizes):
    units = list(map(Unit, sizes["choices"].tolist(), sizes["seconds"].tolist()))
    for unit, end, children in zip(units, 1 + sizes["children"].cumsum(), sizes["children"], strict=True):
        unit.children = units[end - children : end]
    return units[0]


class Simulation:
    def __init__(self, cores, stretch):
        self.cores, self.stretch, self.idle = cores, stretch, cores
        self.now = self.scheduler_free = self.busy_seconds = 0.0
        self.in_flight = self.tasks = 0
        self.events, self.order, self.queue = [], count(), deque()

    def run(self, root):
        self.submit([root])
        while self.events:
            self.now, _, action, argument = heapq.heappop(self.events)
            action(argument)
            while self.idle and self.queue:
                self.start(*self.queue.popleft())

    def at(self, moment, action, argument):
        heapq.heappush(self.events, (moment, next(self.order), action, argument))

    def submit(self, units):
        seconds = task_seconds(self.now, in_flight=self.in_flight, threads=self.cores)
        for bundle in deal(units, max(TASKS_PER_THREAD * self.cores - self.in_flight, 1)):
            self.in_flight += 1
            self.tasks += 1
            self.scheduler_free = max(self.scheduler_free, self.now) + SCHEDULER_SECONDS
            self.at(self.scheduler_free + DELAY_SECONDS, self.queue.append, (bundle, seconds))

    def start(self, bundle, seconds):
        spent = 0.0
        while bundle and spent < seconds:
            unit = bundle.pop()
            spent += self.stretch * unit.seconds
            bundle += unit.children
        self.idle -= 1
        self.busy_seconds += spent
        self.at(self.now + spent, self.end, bundle)

    def end(self, units):
        self.idle += 1
        self.at(self.now + DELAY_SECONDS, self.receive, units)

    def receive(self, units):
        self.in_flight -= 1
        self.submit(units)


def main():
    folder, rows = harness.parser(__doc__).parse_args().output, []
    if not (folder / "unit_sizes.npz").exists():
        raise SystemExit(f"{folder} has no unit_sizes.npz; run long_run.py first")
    with np.load(folder / "unit_sizes.npz") as sizes:
        root = recorded_tree(sizes)
    for stretch in STRETCHES:
        for cores in CORES:
            simulation = Simulation(cores, stretch)
            simulation.run(root)
            rows.append(
                {
                    "stretch": stretch,
                    "core-hours": simulation.busy_seconds / 3600,
                    "cores": cores,
                    "tasks": simulation.tasks,
                    "simulated seconds": simulation.now,
                    "simulated efficiency, %": 100 * simulation.busy_seconds / (cores * simulation.now),
                }
            )
    harness.write_table(rows, folder, "simulated_cluster")


if __name__ == "__main__":
    main()
