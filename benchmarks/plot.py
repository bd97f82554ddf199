"""Quality against time, as an SVG."""

import math
from collections.abc import Mapping, Sequence

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 720, 360, 64, 590, 40, 310
_COLOURS = "#0b62a4", "#d1600f", "#3c8a3f", "#8a4fa8"


def quality_against_time(title: str, curves: Mapping[str, Sequence[tuple[float, float]]]) -> str:
    """Each curve is points of (seconds, NDCG@10)."""
    times, qualities = zip(*(point for curve in curves.values() for point in curve), strict=True)
    first, last = math.floor(math.log10(min(times))), math.ceil(math.log10(max(times)))
    steps = math.ceil(max(qualities) / 0.05)

    def x(seconds: float) -> int:
        return round(_LEFT + (_RIGHT - _LEFT) * (math.log10(seconds) - first) / (last - first))

    def y(quality: float) -> int:
        return round(_BOTTOM - (_BOTTOM - _TOP) * quality / (0.05 * steps))

    parts = [
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>',
        _text(_LEFT, _TOP - 16, f"{title}: NDCG@10", "start"),
        _text((_LEFT + _RIGHT) // 2, _BOTTOM + 38, "seconds of training, on a log scale", "middle"),
    ]
    for seconds in (10.0**power for power in range(first, last + 1)):
        parts.append(f'<path d="M{x(seconds)} {_TOP}V{_BOTTOM}" stroke="#ddd"/>')
        parts.append(_text(x(seconds), _BOTTOM + 18, f"{seconds:g}", "middle"))
    for quality in (0.05 * step for step in range(steps + 1)):
        parts.append(f'<path d="M{_LEFT} {y(quality)}H{_RIGHT}" stroke="#ddd"/>')
        parts.append(_text(_LEFT - 8, y(quality) + 4, f"{quality:.2f}", "end"))
    for number, (name, curve) in enumerate(curves.items()):
        colour, points = _COLOURS[number], " ".join(f"{x(t)},{y(q)}" for t, q in curve)
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle cx="{x(t)}" cy="{y(q)}" r="3" fill="{colour}"/>' for t, q in curve]
        parts.append(_text(_RIGHT + 14, _TOP + 12 + 20 * number, f"● {name}", "start", colour))
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}">'
    return "\n".join([opening, *parts, "</svg>\n"])


def _text(x: int, y: int, text: str, anchor: str, colour: str = "#222") -> str:
    style = f'text-anchor="{anchor}" fill="{colour}" font-family="sans-serif" font-size="13"'
    return f'<text x="{x}" y="{y}" {style}>{text}</text>'
