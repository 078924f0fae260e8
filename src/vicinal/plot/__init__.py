"""Pictures of graphs, and of what the methods do to them.

Each function returns a Matplotlib figure. A notebook shows it if it is the last value of a cell,
and `figure.savefig("name.png")` writes it to a file. Neither pyplot nor a display is needed. To
draw in a figure of your own, give `ax`: one set of axes, or one for each panel of the picture.

A graph may be in any of the forms that `vicinal.spectral` lists. Weights are not drawn, and nor are
self-loops, except by `attention`. A directed graph of up to 500 arcs is drawn with arrows.

The same graph always gets the same layout, with its components side by side. To choose your own,
give `positions`, which is `[nodes, 2]` or a dictionary such as NetworkX's layouts return. It is
needed above 3,000 nodes.
"""

from vicinal.plot.figures import panels
from vicinal.plot.fixed_points import convergence
from vicinal.plot.matrices import reconstruction
from vicinal.plot.neighbourhoods import attention, patchy_san_fields, receptive_field
from vicinal.plot.refinement import wl_rounds
from vicinal.plot.signals import eigenvectors, response, signal

__all__ = [
    "attention",
    "convergence",
    "eigenvectors",
    "panels",
    "patchy_san_fields",
    "receptive_field",
    "reconstruction",
    "response",
    "signal",
    "wl_rounds",
]
