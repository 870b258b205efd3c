"""Prints the error against the width for each universal approximation in `relu_regions.constructions`."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from relu_regions.constructions import RidgeSum, decision_ridges, fourier_ridges, staircase

Floats = NDArray[np.float64]


def wave(x: Floats) -> Floats:
    """A 1-Lipschitz function of one input."""
    return np.sin(x)


def cone(x: Floats) -> Floats:
    """The distance from the centre of the unit square, which is 1-Lipschitz."""
    return np.asarray(np.linalg.norm(x - 0.5, axis=1))


def disc(x: Floats) -> Floats:
    """Class 1 within 0.3 of the centre, else class 0."""
    return (cone(x) < 0.3).astype(float)


def largest(errors: Floats) -> float:
    """The uniform error."""
    return float(errors.max())


def misclassified(errors: Floats) -> float:
    """The share of points where rounding gives another class."""
    return float(np.mean(errors >= 0.5))


def table(title: str, sums: list[RidgeSum], points: Floats, target: Floats, measure: Callable[[Floats], float]) -> None:
    """Prints a row for each sum, with the error of each of its three forms."""
    print(f"{title}\n{'width':>8}{'steps':>10}{'ReLUs':>10}{'sigmoids':>10}")
    for ridges in sums:
        forms = ridges.steps(), ridges.relus(), ridges.sigmoids()
        print(
            f"{ridges.width:>8}", *(f"{measure(np.abs(form(points).ravel() - target.ravel())):9.4f}" for form in forms)
        )
    print()


def main() -> None:
    """Prints the three tables."""
    line = np.linspace(-4, 4, 4097)[:, np.newaxis]
    square = np.stack(np.meshgrid(*[np.linspace(0, 1, 61)] * 2), axis=-1).reshape(-1, 2)
    sizes = (4, 8, 12)
    stairs = [staircase(wave, -4, 4, pieces=pieces) for pieces in (16, 64, 256)]
    table("staircase of sin on [-4, 4]: largest error", stairs, line, wave(line), largest)
    ridges = [fourier_ridges(cone, [0, 0], [1, 1], frequencies=size, steps=2 * size) for size in sizes]
    table("fourier_ridges of a cone: largest error", ridges, square, cone(square), largest)
    ridges = [decision_ridges(disc, [0, 0], [1, 1], frequencies=size, steps=2 * size) for size in sizes]
    table("decision_ridges of a disc: share misclassified", ridges, square, disc(square), misclassified)


if __name__ == "__main__":
    main()
