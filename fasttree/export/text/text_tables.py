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
            gaps = [" " * (width - printed_values.width(cell)) for cell, width in zip(row, widths, strict=True)]
            cells = [cell + gaps[c] if c < self.n_left else gaps[c] + cell for c, cell in enumerate(row)]
            lines.append(("  " + "   ".join(cells)).rstrip())
        return lines

    def html(self) -> str:
        if self.is_prose:
            return "<ul>" + "".join(f"<li>{printed_values.escaped(text)}</li>" for (text,) in self.rows) + "</ul>"

        def line(row: list[str], tag: str, shades: list[float]) -> str:
            tints = (f' style="background:{palette.tint(palette.MAIN, shade)}"' * (shade > 0) for shade in shades)
            starts = [f'<{tag} class="words">'] * self.n_left + [f"<{tag}{tint}>" for tint in tints]
            cells = (f"{start}{printed_values.escaped(cell)}</{tag}>" for start, cell in zip(starts, row, strict=False))
            return f"<tr>{''.join(cells)}</tr>"

        plain = [0.0] * len(self.rows[0])
        shades = self.shades or [plain] * (len(self.rows) - 1)
        head = line(self.rows[0], "th", plain)
        body = "\n".join(line(row, "td", each) for row, each in zip(self.rows[1:], shades, strict=True))
        kind = "scrolls dense" if len(self.rows[0]) > 9 else "scrolls"
        return f'<div class="{kind}"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'
