"""A small library with each way in which a name can lead to a definition."""

from shop import models as models
from shop.kernels import *
from shop.models import Tuned as Tuned
from shop.models.base import Base as Foundation
