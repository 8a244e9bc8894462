from ..kernels import eager as kernel


class Saving:
    folder = "out"

    def save(self, name):
        return f"{self.folder}/{name}"


class Base:
    rate: float = 0.5
    kernels = {"plain": kernel}

    class Options:
        depth = 3

    def step(self, x):
        return kernel(x) * self.rate

    run = step

    @classmethod
    def build(cls, **options):
        return cls()

    @staticmethod
    def describe():
        return "base"

    @property
    def size(self):
        return 1
