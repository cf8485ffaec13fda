"""Draws the ratios in a JSON file of compare.py as an SVG bar chart: chart.py RESULTS.json > CHART.svg"""

import json
import math
import sys
from pathlib import Path
from xml.sax.saxutils import escape

LEFT, TOP, ROW, WIDTH = 110, 40, 26, 460


def draw(ratios: dict[str, float]) -> str:
    """The scale is logarithmic, so that twice as fast and half as fast are equally long."""
    low = min(0, math.floor(math.log2(min(ratios.values()))))
    high = max(1, math.ceil(math.log2(max(ratios.values()))))
    bottom = TOP + ROW * len(ratios)

    def place(ratio: float) -> float:
        return round(LEFT + WIDTH * (math.log2(ratio) - low) / (high - low), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 60}" height="{bottom + 30}"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="22" font-weight="bold">The fastest peer\'s time for a step, over symgrad\'s</text>',
    ]
    for tick in (2.0**power for power in range(low, high + 1)):
        parts.append(f'<path d="M{place(tick)} {TOP}V{bottom}" stroke="#ccc"/>')
        parts.append(f'<text x="{place(tick)}" y="{bottom + 18}" text-anchor="middle">{tick:g}</text>')
    for row, (name, ratio) in enumerate(ratios.items()):
        y = TOP + ROW * row + ROW // 2
        parts.append(f'<path d="M{place(1)} {y}H{place(ratio)}" stroke="#2b6cb0" stroke-width="16"/>')
        parts.append(f'<text x="{LEFT - 8}" y="{y + 4}" text-anchor="end">{escape(name)}</text>')
        parts.append(f'<text x="{place(max(ratio, 1)) + 6}" y="{y + 4}">{ratio:.2f}</text>')
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    workloads = json.loads(Path(sys.argv[1]).read_text())["workloads"]
    print(draw({name: report["ratio"] for name, report in workloads.items()}))
