"""Draws the ratios of the three suites as one SVG bar chart, from the JSON files of their compare.py scripts:

chart.py TRAINING.json DERIVATIVES.json MODELS.json > CHART.svg
"""

import json
import math
import sys
from pathlib import Path
from xml.sax.saxutils import escape

LEFT, TOP, ROW, WIDTH = 120, 36, 18, 520
COLOURS = ("#2b6cb0", "#2f855a", "#b7791f")


def draw(suites: dict[str, dict[str, float]]) -> str:
    """The scale is logarithmic, so that twice as fast and half as fast are equally long."""
    ratios = [ratio for suite in suites.values() for ratio in suite.values()]
    low = min(0, math.floor(math.log2(min(ratios))))
    high = max(1, math.ceil(math.log2(max(ratios))))
    bottom = TOP + ROW * (len(ratios) + 2 * len(suites))

    def place(ratio: float) -> float:
        return round(LEFT + WIDTH * (math.log2(ratio) - low) / (high - low), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 60}" height="{bottom + 30}"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="22" font-weight="bold">The fastest peer\'s time over symgrad\'s</text>',
    ]
    for tick in (2.0**power for power in range(low, high + 1)):
        parts.append(f'<path d="M{place(tick)} {TOP}V{bottom}" stroke="#ddd"/>')
        parts.append(f'<text x="{place(tick)}" y="{bottom + 18}" text-anchor="middle">{tick:g}</text>')
    y = TOP + ROW
    for (title, suite), colour in zip(suites.items(), COLOURS, strict=True):
        parts.append(f'<text x="8" y="{y}" font-weight="bold" fill="{colour}">{escape(title)}</text>')
        for name, ratio in sorted(suite.items(), key=lambda entry: -entry[1]):
            y += ROW
            parts.append(f'<path d="M{place(1)} {y - 4}H{place(ratio)}" stroke="{colour}" stroke-width="12"/>')
            parts.append(f'<text x="{LEFT - 8}" y="{y}" text-anchor="end">{escape(name)}</text>')
            parts.append(f'<text x="{place(max(ratio, 1)) + 6}" y="{y}">{ratio:.3g}</text>')
        y += 2 * ROW
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    training, derivatives, models = (json.loads(Path(name).read_text()) for name in sys.argv[1:])
    print(draw({"Training steps": {name: report["ratio"] for name, report in training["workloads"].items()},
                "Numerical code": {name: report["ratio"] for name, report in derivatives.items()},
                "Imported models": models}))
