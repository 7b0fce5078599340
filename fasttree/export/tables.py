"""Tables of text, for a terminal and for a page."""

from typing import NamedTuple

from fasttree.export import values


class Table(NamedTuple):
    rows: list[list[str]]  # the first has the headings
    n_left: int = 1  # so many columns are flush left, and the rest flush right
    is_prose: bool = False  # each row is one sentence, and there are no headings

    def lines(self) -> list[str]:
        rows = [list(map(values.printable, row)) for row in self.rows]
        widths = [max(map(values.width, column)) for column in zip(*rows, strict=True)]
        lines = []
        for row in rows:
            gaps = [" " * (width - values.width(cell)) for cell, width in zip(row, widths, strict=True)]
            cells = [cell + gaps[c] if c < self.n_left else gaps[c] + cell for c, cell in enumerate(row)]
            lines.append(("  " + "   ".join(cells)).rstrip())
        return lines

    def html(self) -> str:
        if self.is_prose:
            return "<ul>" + "".join(f"<li>{values.escaped(text)}</li>" for (text,) in self.rows) + "</ul>"

        def line(row: list[str], tag: str) -> str:
            starts = [f'<{tag} class="words">'] * self.n_left + [f"<{tag}>"] * len(row)
            cells = (f"{start}{values.escaped(cell)}</{tag}>" for start, cell in zip(starts, row, strict=False))
            return f"<tr>{''.join(cells)}</tr>"

        head, body = line(self.rows[0], "th"), "\n".join(line(row, "td") for row in self.rows[1:])
        kind = "scrolls dense" if len(self.rows[0]) > 9 else "scrolls"
        return f'<div class="{kind}"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'
