"""Pictures of regions. They need matplotlib, which is imported on use."""

from relu_regions.plot.colors import pattern_colors
from relu_regions.plot.line import function
from relu_regions.plot.meshes import Mesh
from relu_regions.plot.notebook import as_png
from relu_regions.plot.plane import regions
from relu_regions.plot.series import animation, layers
from relu_regions.plot.surface import zero_surface

__all__ = ["Mesh", "animation", "as_png", "function", "layers", "pattern_colors", "regions", "zero_surface"]
