from .tuned import Tuned
