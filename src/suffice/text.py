"""Others' text, made safe to show."""


def printable(text: str, width: int | None = None) -> str:
    """One line, with nothing in it that a terminal would obey or that would break an SVG."""
    line = "".join(c if c.isprintable() else " " for c in text)
    return line if width is None or len(line) <= width else line[: width - 1] + "…"
