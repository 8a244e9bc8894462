"""The library that the pickles change, and the functions that they name."""

LIMIT = 3
TABLE = {"a": 1}


def weigh(x):
    y = 0
    y = x + 1
    return int(y)


class Base:
    def forward(self, x):
        return 100


class Model(Base):
    def __init__(self, weight):
        self.weight = weight

    def forward(self, x, *, k=0):
        return x * self.weight + k


def doubled(original, *args, **kwargs):
    return 2 * original(*args, **kwargs)


def negated(x, *, k=0):
    return -x - k


def with_super(self, x, *, k=0):
    return super().forward(x) + x + k


def plus_seven(captures):
    return "x + 7"
