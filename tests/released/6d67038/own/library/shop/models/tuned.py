import shop.kernels as kernels
from shop.kernels import BY_NAME

from . import base
from .base import Saving

Parent = base.Base
TABLE = {"dotted": kernels.fused, "class": Parent}


class Middle(Parent):
    rate = 0.25


class Tuned(Saving, Middle):
    activation = kernels.default

    def step(self, x):
        return super().step(x) + len(BY_NAME)
