"""Numbers as physicists print them."""

import math
from decimal import Decimal


def with_error(value: float, error: float) -> str:
    """A value and the error of its last digits: 0.4407(2), 0.44069(13), 12.3(1.2), 1.23(4)e-07.

    The error keeps two digits when it starts with 1, and otherwise one.
    """
    if not (math.isfinite(value) and math.isfinite(error)):
        return plain(value) if math.isnan(value) or math.isinf(value) else f"{plain(value)}({error})"
    if error <= 0:
        return f"{value:.10g}(0)"
    leading, exponent = f"{error:.1e}".split("e")
    last = int(exponent) - (leading[0] == "1")  # the power of ten of the last digit shown
    magnitude = int(f"{max(abs(value), error):e}".split("e")[1])
    last = max(last, magnitude - 15)  # a float has no more digits
    power = magnitude if last > 0 or magnitude < -4 else 0
    digits = max(1, round(Decimal(error).scaleb(-last)))
    shown = f"{Decimal(round(Decimal(value).scaleb(-last))).scaleb(last - power):f}"
    spread = f"{digits / 10:.1f}" if power - last == 1 and digits >= 10 else str(digits)
    return f"{shown}({spread})" + (f"e{power:+03d}" if power else "")


def plain(value: float) -> str:
    """A value that has no statistical error."""
    return f"{value + 0.0:.7g}"
