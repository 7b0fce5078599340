"""Tables of text, for a terminal and for a page."""

from typing import NamedTuple

from fasttree.export.plot import palette
from fasttree.export.text import printed_values


class Table(NamedTuple):
    rows: list[list[str]]  # the first has the headings
    n_left: int = 1  # so many columns are flush left, and the rest flush right
    is_prose: bool = False  # each row is one sentence, and there are no headings
    shades: list[list[float]] | None = None  # from 0 to 1, for the figures below the headings

    def lines(self) -> list[str]:
        rows = [list(map(printed_values.printable, row)) for row in self.rows]
        widths = [max(map(printed_values.width, column)) for column in zip(*rows, strict=True)]
        lines = []
        for row in rows:
            padding = [" " * (width - printed_values.width(cell)) for cell, width in zip(row, widths, strict=True)]
            cells = [cell + padding[c] if c < self.n_left else padding[c] + cell for c, cell in enumerate(row)]
            lines.append(("  " + "   ".join(cells)).rstrip())
        return lines

    def html(self) -> str:
        if self.is_prose:
            return "<ul>" + "".join(f"<li>{printed_values.escaped(text)}</li>" for (text,) in self.rows) + "</ul>"

        def line(row: list[str], tag: str, shades: list[float]) -> str:
            cells = []
            for position, text in enumerate(row):
                attribute = ""
                if position < self.n_left:
                    attribute = ' class="words"'
                elif shades and (shade := shades[position - self.n_left]) > 0:
                    attribute = f' style="background:{palette.tint(palette.MAIN, shade)}"'
                cells.append(f"<{tag}{attribute}>{printed_values.escaped(text)}</{tag}>")
            return f"<tr>{''.join(cells)}</tr>"

        headings, *rows = self.rows
        head = line(headings, "th", [])
        body = "\n".join(line(row, "td", self.shades[k] if self.shades else []) for k, row in enumerate(rows))
        classes = "scrolls dense" if len(headings) > 9 else "scrolls"
        return f'<div class="{classes}"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'
