"""Ratios as an SVG bar chart."""
from html import escape


def chart(bars: list[tuple[str, float]]) -> str:
    left, width, row = 520, 300, 24
    scale = width / max([ratio for _, ratio in bars] + [1])
    height = row * (len(bars) + 2)
    parts = [f'<rect width="{left + width + 60}" height="{height}" fill="white"/>']
    for index, (name, ratio) in enumerate(bars):
        top = row * index + 12
        parts += [
            f'<text x="{left - 8}" y="{top + 13}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{left}" y="{top}" width="{ratio * scale:.0f}" height="17" fill="#2a6f97"/>',
            f'<text x="{left + max(ratio, 1) * scale + 6:.0f}" y="{top + 13}">{ratio:.2g}×</text>',
        ]
    even = left + scale
    parts += [
        f'<path d="M{even:.0f} 6V{height - 30}" stroke="#c44" stroke-dasharray="3"/>',
        f'<text x="{even:.0f}" y="{height - 14}" text-anchor="middle" fill="#c44">as fast as the peer</text>',
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {left + width + 60} {height}" '
        'font-family="sans-serif" font-size="12">\n' + "\n".join(parts) + "\n</svg>\n"
    )
