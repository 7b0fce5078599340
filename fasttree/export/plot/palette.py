"""Colours that readers with any common colour blindness can tell apart."""

# Okabe and Ito's set without black, then four of Paul Tol's muted set.
COLOURS = (
    "#e69f00",
    "#0072b2",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#f0e442",
    "#332288",
    "#882255",
    "#999933",
    "#44aa99",
)
MAIN = COLOURS[1]
INK = "#1f2429"
SOFT_INK = "#59636e"
LINE = "#8a939c"


def class_colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def tint(colour: str, strength: float) -> str:
    """Return a pale shade of a colour: white at strength 0, and at 1 the darkest on which text reads well."""
    channels = bytes.fromhex(colour[1:])
    return "#" + bytes(round(255 - (255 - channel) * 0.45 * strength) for channel in channels).hex()
