"""A domain's arguments as float64."""

from __future__ import annotations

import numpy as np

from relu_regions.stages import Floats


def as_floats(value: object, name: str, *, infinite: bool = False) -> Floats:
    """A float64 copy of a number, nested list, array or torch tensor."""
    if hasattr(value, "detach"):
        value = value.detach().cpu().double().numpy()
    elif isinstance(value, list | tuple) and value and hasattr(value[0], "detach"):
        value = [as_floats(item, name, infinite=infinite) for item in value]
    try:
        array = np.asarray(value)
        if array.dtype.kind in "cSU" or value is None:
            raise TypeError(f"got {array.dtype if array.ndim else repr(value)}")
        floats = array.astype(np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be a real number or a rectangular array of them: {error}") from None
    if np.isnan(floats).any() if infinite else not np.isfinite(floats).all():
        raise ValueError(f"{name} holds NaN{'' if infinite else ' or infinity'}; pass real numbers")
    return floats
