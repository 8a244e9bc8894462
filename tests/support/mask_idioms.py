"""Every idiom that static-masks covers, as a function of two matrices and a mask of their shape."""

import functools
from types import FunctionType

import torch

from rewriter import rewrite


def store(x, y, m):
    x[m] = 0.25
    return x


def store_tensor_scalar(x, y, m):
    x[m] = y.sum()
    return x


def store_where_written(x, y, m):
    x[(y < 100) & ~m] = -1e9
    return x


def store_by_variable(x, y, m):
    chosen = ~m
    x[chosen] = 0
    return x


def store_row(x, y, m):
    x[m[:, 0]] = y[0]
    return x


def copy(x, y, m):
    x[m] = y[m]
    return x


def copy_where_written(x, y, m):
    x[~m & (y < 100)] = y[~m & (y < 100)]
    return x


def add(x, y, m):
    x[m] += 2
    return x


def multiply(x, y, m):
    x[m] *= 0.5
    return x


def multiply_by_tensor_scalar(x, y, m):
    x[m] *= y.mean()
    return x


def divide_by_row(x, y, m):
    x[m[:, 0]] /= y[0].exp()
    return x


def raise_to_tensor_scalar(x, y, m):
    x = x.exp() * 1
    x[m] **= y.mean()
    return x


def divide_by_selection(x, y, m):
    x[m] /= y[m]
    return x


def store_in_later_dimension(x, y, m):
    x[:, m[0]] = 3.0
    return x


def subtract_after_integer(x, y, m):
    x[1, m[0]] -= 3.0
    return x


def copy_after_ellipsis(x, y, m):
    x[..., m[0]] = y[..., m[0]]
    return x


def total(x, y, m):
    return x[m].sum()


def mean(x, y, m):
    return x[m].mean()


def mean_of_rows(x, y, m):
    return x[m[:, 0]].mean()


def maximum(x, y, m):
    return x[m].max()


def minimum(x, y, m):
    return x[m].min()


def minimum_by_function(x, y, m):
    return torch.min(y[~m])


def total_of_masked_select(x, y, m):
    return torch.masked_select(x * y, m).sum()


def mean_of_a_broadcast_selection(x, y, m):
    return torch.mean(x.masked_select(m[0])) + x[0].masked_select(m).max()


IDIOMS = [
    value
    for value in globals().values()
    if isinstance(value, FunctionType) and value.__module__ == __name__
]


@functools.cache
def rewritten(function):
    """A copy of `function` as static-masks makes it. The function itself stays stock."""
    with rewrite(function, "static-masks") as report:
        assert report.outcome == "applied", report
        return FunctionType(
            function.__code__,
            function.__globals__,
            None,
            function.__defaults__,
            function.__closure__,
        )


def operands(step):
    """Operands whose mask selects another number of elements at each of ten steps.

    So do its first row and its first column.
    """
    generator = torch.Generator().manual_seed(step)
    x, y = torch.randn(2, 12, 14, generator=generator)
    rows, columns = torch.arange(12)[:, None], torch.arange(14)
    return x.clone(), y.clone(), rows + columns <= step + 1
