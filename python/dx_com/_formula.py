"""An activation is traced with one of these for its argument."""

from typing import NoReturn, TypeAlias

from dx_com.errors import Error

Term: TypeAlias = "Formula | float"


class Formula:
    """A real function of one variable. However long, it costs the NPU one table lookup."""

    def __init__(self, text: str = "x") -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text

    def _branch(self, *_: object) -> NoReturn:
        raise Error("an activation cannot compare its argument, or branch on it; use min and max")

    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _branch

    def __add__(self, other: Term) -> "Formula":
        return _call("add", self, other)

    def __sub__(self, other: Term) -> "Formula":
        return _call("sub", self, other)

    def __mul__(self, other: Term) -> "Formula":
        return _call("mul", self, other)

    def __truediv__(self, other: Term) -> "Formula":
        return _call("div", self, other)

    def __pow__(self, other: Term) -> "Formula":
        return _call("pow", self, other)

    def __rsub__(self, other: float) -> "Formula":
        return _call("sub", other, self)

    def __rtruediv__(self, other: float) -> "Formula":
        return _call("div", other, self)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Formula":
        return self * -1

    def __abs__(self) -> "Formula":
        return _call("abs", self)

    def min(self, other: Term) -> "Formula":
        return _call("min", self, other)

    def max(self, other: Term) -> "Formula":
        return _call("max", self, other)

    def exp(self) -> "Formula":
        return _call("exp", self)

    def log(self) -> "Formula":
        return _call("log", self)

    def sqrt(self) -> "Formula":
        return _call("sqrt", self)

    def erf(self) -> "Formula":
        return _call("erf", self)

    def tanh(self) -> "Formula":
        return _call("tanh", self)

    def sigmoid(self) -> "Formula":
        return _call("sigmoid", self)


def _call(name: str, *terms: Term) -> Formula:
    texts = [str(it if isinstance(it, Formula) else float(it)) for it in terms]
    return Formula(f"{name}({', '.join(texts)})")
