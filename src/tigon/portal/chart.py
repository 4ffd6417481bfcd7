"""Where the bars of a chart go."""

import math
from collections.abc import Sequence
from typing import NamedTuple

WIDTH, HEIGHT = 840, 160


class Chart(NamedTuple):
    bars: list[tuple[float, float, float]]  # left, width and height
    ticks: list[tuple[float, float]]  # value and height


def bars(values: Sequence[float]) -> Chart:
    quarter = (max(values, default=0) or 1) / 4
    power = 10 ** math.floor(math.log10(quarter))
    step = next(each * power for each in (1, 2, 5, 10) if each * power >= quarter)
    count = max(math.ceil(4 * quarter / step - 1e-9), 1)
    pitch, scale = WIDTH / max(len(values), 1), HEIGHT / (step * count)
    return Chart(
        [((index + 0.15) * pitch, 0.7 * pitch, value * scale) for index, value in enumerate(values)],
        [(step * index, step * index * scale) for index in range(count + 1)],
    )
