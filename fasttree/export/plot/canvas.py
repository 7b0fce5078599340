"""What all matplotlib pictures need: axes, and fonts that have the user's characters."""

from collections.abc import Iterable
from typing import Any

from fasttree.data.alerts import warn
from fasttree.export.given import optional_package
from fasttree.export.plot import palette

_PREFERRED = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Source Han Sans SC",
    "Microsoft YaHei",
    "PingFang SC",
    "Hiragino Sans GB",
    "WenQuanYi Micro Hei",
    "SimHei",
)


def require_matplotlib() -> None:
    optional_package("matplotlib", "plot")


def waiting_axes(ax: Any) -> Any:
    """Return `ax`; or pyplot's current axes, if a figure is open and nothing is drawn in them; or None."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.gca() if pyplot.get_fignums() and not pyplot.gca().has_data() else None


def new_axes(width: float, height: float, *, bare: bool = False) -> Any:
    """Return the axes of a new figure of so many inches. Bare axes fill it."""
    from matplotlib import pyplot

    figure = pyplot.figure(figsize=(width, height), layout="none" if bare else "constrained")
    return figure.add_axes((0, 0, 1, 1)) if bare else figure.add_subplot()


def _covered(path: Any, characters: set[str]) -> set[str]:
    from matplotlib import font_manager

    try:
        font = font_manager.get_font(path)
    except (OSError, RuntimeError):  # removed since matplotlib listed it, or not scalable
        return set()
    return {character for character in characters if font.get_char_index(ord(character))}


def _families_for(texts: Iterable[str]) -> list[str]:
    """Return the default font families, and then others for any characters that those lack."""
    from matplotlib import font_manager, rcParams

    families = list(rcParams["font.family"])
    lacking = {character for text in texts for character in text if not character.isspace()}
    for family in families:
        lacking -= _covered(font_manager.findfont(font_manager.FontProperties(family=[family])), lacking)
    installed = {font.name: font.fname for font in font_manager.fontManager.ttflist if font.style == "normal"}
    for name in sorted(installed, key=lambda name: (name not in _PREFERRED, "Sans" not in name, name)):
        if not lacking:
            break
        if not name.startswith("Last Resort") and (found := _covered(installed[name], lacking)):
            families.append(name)
            lacking -= found
    if lacking:
        warn(
            f"No font that matplotlib knows has the characters {''.join(sorted(lacking)[:10])!r}, so they will show as "
            "boxes. Install one (for Chinese, Noto Sans CJK: `apt install fonts-noto-cjk`) and delete the font list in "
            "matplotlib.get_cachedir(); or use export_html."
        )
    return families


def text_style(texts: Iterable[str]) -> dict[str, Any]:
    """Keywords under which matplotlib draws these texts as they were typed."""
    return {"fontfamily": _families_for(texts), "parse_math": False, "usetex": False, "color": palette.INK}
