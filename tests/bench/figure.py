from typing import NamedTuple


class Figure(NamedTuple):
    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self):
        return (self.at_least is None or self.value >= self.at_least) and (
            self.at_most is None or self.value <= self.at_most
        )

    def __str__(self):
        bounds = [
            f"{sign} {bound:g}"
            for sign, bound in ((">=", self.at_least), ("<=", self.at_most))
            if bound is not None
        ]
        verdict = f"{' '.join(bounds):<10} {'ok' if self.met else 'MISSED'}" if bounds else ""
        return f"{self.name:<64} {self.value:>12,.3f}  {verdict}"
