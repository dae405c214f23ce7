"""Turns a screen that tmux has captured, with its colours, into SVG. Use scripts/picture."""

import dataclasses
import html
import itertools
import re
import sys

CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 18, 12
BACKGROUND, FOREGROUND = "#15181d", "#d4d7dc"
BASIC = ["#15181d", "#f0717a", "#98c379", "#e5c07b", "#61afef", "#c678dd", "#56c6d2", "#d4d7dc"]
BARS = "▁▂▃▄▅▆▇█"


@dataclasses.dataclass(frozen=True)
class Style:
    ink: str = FOREGROUND
    paper: str = BACKGROUND
    bold: bool = False
    faint: bool = False


def shade(number: int) -> str:
    """A colour of xterm's 256."""
    if number < 16:
        return BASIC[number % 8]
    if number >= 232:
        return "#" + f"{8 + 10 * (number - 232):02x}" * 3
    levels = ((number - 16) // 6 ** power % 6 for power in (2, 1, 0))
    return "#" + "".join(f"{level and 55 + 40 * level:02x}" for level in levels)


def restyle(style: Style, codes: list[int]) -> Style:
    rest = iter(codes)
    for code in rest:
        if code in (0, 1, 2, 22):
            style = dataclasses.replace(style if code else Style(),
                                        bold=code == 1, faint=code == 2)
        elif 30 <= code <= 49:
            colour = (shade(list(itertools.islice(rest, 2))[1]) if code % 10 == 8 else
                      BASIC[code % 10] if code % 10 < 8 else None)
            style = (dataclasses.replace(style, ink=colour or FOREGROUND) if code < 40 else
                     dataclasses.replace(style, paper=colour or BACKGROUND))
    return style


def read_cells(text: str) -> list[list[tuple[str, Style]]]:
    rows: list[list[tuple[str, Style]]] = [[]]
    style = Style()
    for codes, character in re.findall(r"\x1b\[([0-9;]*)m|(.)", text.rstrip("\n"), re.DOTALL):
        if not character:
            style = restyle(style, [int(code or 0) for code in codes.split(";")])
        elif character == "\n":
            rows.append([])
        else:
            rows[-1].append((character, style))
    return rows


def box(x: float, y: float, width: float, height: float, paint: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" {paint}/>'


def draw_run(x: float, y: float, text: str, style: Style) -> str:
    """Rules and bars are drawn as boxes, so that they join whatever the reader's font."""
    width = len(text) * CELL_WIDTH
    paint = f'fill="{style.ink}"' + ' opacity=".5"' * style.faint
    paper = box(x, y, width + 0.4, CELL_HEIGHT, f'fill="{style.paper}"')
    if text[0] in BARS:
        height = CELL_HEIGHT * (BARS.index(text[0]) + 1) / len(BARS)
        shape = box(x, y + CELL_HEIGHT - height, width, height, paint)
    elif text[0] == "─":
        shape = box(x, y + CELL_HEIGHT / 2, width, 1, paint)
    elif text == "│":
        shape = box(x + CELL_WIDTH / 2, y, 1, CELL_HEIGHT, paint)
    elif text.strip():
        places = " ".join(f"{x + i * CELL_WIDTH:.1f}" for i in range(len(text)))
        weight = ' font-weight="bold"' * style.bold
        shape = f'<text x="{places}" y="{y + 13.5}" {paint}{weight}>{html.escape(text)}</text>'
    else:
        shape = ""
    return paper * (style.paper != BACKGROUND) + shape


def main() -> None:
    rows = read_cells(sys.stdin.buffer.read().decode())
    width = max(map(len, rows)) * CELL_WIDTH + 2 * MARGIN
    height = len(rows) * CELL_HEIGHT + 2 * MARGIN
    print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height}" '
          'font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="14">')
    print(box(0, 0, width, height, f'rx="8" fill="{BACKGROUND}"'))
    for number, row in enumerate(rows):
        column, shapes = 0, []
        for (_, style), cells in itertools.groupby(
                row, lambda cell: (cell[0] * (cell[0] in BARS + "─│ "), cell[1])):
            text = "".join(character for character, _ in cells)
            shapes.append(draw_run(MARGIN + column * CELL_WIDTH, MARGIN + number * CELL_HEIGHT,
                                   text, style))
            column += len(text)
        sys.stdout.flush()
        sys.stdout.buffer.write("".join(shapes).encode() + b"\n")
    print("</svg>")


if __name__ == "__main__":
    main()
