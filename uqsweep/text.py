"""Users' text, shown as text."""


def printable(text: str) -> str:
    """With control characters spelled out, so that a terminal does not obey them."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
