"""The colours that all pictures share. Blue is positive and orange is negative."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgb

BLUE = "#2a7ab9"
ORANGE = "#d9730d"
HIGHLIGHT = "#ffe9a8"
GREY = "0.6"
PALE_GREY = "0.85"
# The palette alternates dark and light shades of each hue. The dark ones are used first.
PALETTE = colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)])
AMOUNTS = LinearSegmentedColormap.from_list("amounts", ["white", BLUE, "#0b2f52"])
_SIGNED = LinearSegmentedColormap.from_list("signed", [ORANGE, "white", BLUE])


def scale_for(values: np.ndarray) -> ScalarMappable:
    """Return a colour scale that covers the finite values, and on which 0 is white."""
    finite = values[np.isfinite(values)]
    largest = np.abs(finite).max(initial=0) or 1
    is_signed = finite.min(initial=0) < -1e-6 * largest  # Anything smaller is rounding error.
    colours = _SIGNED if is_signed else AMOUNTS
    limits = Normalize(-largest if is_signed else 0, largest)
    return ScalarMappable(limits, colours.with_extremes(bad=GREY))


def text_colour(background: Any) -> str:
    brightness = np.dot(to_rgb(background), [0.3, 0.59, 0.11])
    return "black" if brightness > 0.5 else "white"
