"""Sums of products of named quantities, in which a fitted model is written out."""

from collections import Counter
from collections.abc import Callable
from typing import Self

from lineal.text import number


class Polynomial(dict[tuple[str, ...], float]):
    """Maps each product, as the sorted texts of its factors with repeats, to its coefficient."""

    @classmethod
    def of(cls, text: str) -> Self:
        """One quantity."""
        return cls({(text,): 1.0})

    def __iadd__(self, other: "Polynomial | float") -> Self:
        for product, value in _lifted(other).items():
            self[product] = self.get(product, 0) + value
        return self

    def __sub__(self, other: "Polynomial | float") -> "Polynomial":
        difference = Polynomial(self)
        difference += _lifted(other) * -1
        return difference

    def __mul__(self, other: "Polynomial | float") -> "Polynomial":
        result = Polynomial()
        for left, x in self.items():
            for right, y in _lifted(other).items():
                product = tuple(sorted(left + right))
                result[product] = result.get(product, 0) + x * y
        return result

    def __truediv__(self, divisor: float) -> "Polynomial":
        return self * (1 / divisor)

    def __pow__(self, exponent: int) -> "Polynomial":
        return self ** (exponent - 1) * self if exponent else _lifted(1)

    def written(self, digits_of: Callable[[tuple[str, ...], float], int]) -> str:
        """As in `2 - 0.5*x**2`, with the significant digits that each product and value asks."""
        text = ""
        for product, value in self.items():
            powers = [name if n == 1 else f"{name}**{n}" for name, n in Counter(product).items()]
            text += " - " if value < 0 else " + "
            text += "*".join([number(abs(value), digits_of(product, value)), *powers])
        return text.replace(" - ", "-", 1) if text.startswith(" - ") else text[3:] or "0"


def _lifted(value: Polynomial | float) -> Polynomial:
    if isinstance(value, Polynomial):
        return value
    return Polynomial({(): float(value)} if value else {})
