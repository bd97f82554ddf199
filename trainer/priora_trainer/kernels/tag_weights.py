"""Draws of the weights that tags have in a prior mean."""

from priora.data.arrays import Floats, Ints
from priora.jit.compiler import kernel
from priora.jit.vectors import LANES, broadcast, fma, load, store


@kernel
def draw_tag_weights(
    indptr: Ints,
    rows: Ints,
    values: Floats,
    strengths: Floats,
    noise: Floats,
    weights: Floats,
    residuals: Floats,
) -> None:
    """Draw each tag's weights β given all the others, and keep the rows' `residuals` e up to date.

    The tag has the value x in each of its rows. With q = Σx² + its strength, and `noise` of the rows' own
    covariance, β = Σx(e + xβ) / q + noise / √q. The last three arrays have the same padded width.
    """
    for tag in range(len(indptr) - 1):
        cells = range(indptr[tag], indptr[tag + 1])
        precision = strengths[tag]
        for cell in cells:
            precision += values[cell] * values[cell]
        for column in range(0, weights.shape[1], LANES):
            before, dot = load(weights, (tag, column)), broadcast(0)
            for cell in cells:
                dot = fma(values[cell], load(residuals, (rows[cell], column)), dot)
            step = (dot - strengths[tag] * before) / precision + load(noise, (tag, column)) / precision**0.5
            store(weights, (tag, column), before + step)
            for cell in cells:
                at = rows[cell], column
                store(residuals, at, load(residuals, at) - values[cell] * step)
