"""The sets of inputs on which regions are counted."""

from relu_regions.domains.base import Domain
from relu_regions.domains.box import Box
from relu_regions.domains.chart import Chart
from relu_regions.domains.polytope import Polytope
from relu_regions.domains.slice import Slice

__all__ = ["Box", "Chart", "Domain", "Polytope", "Slice"]
