"""The ways in which a plain `torch.where` differs from boolean indexing, on the static path."""

import collections

import numpy
import pandas
import pytest
import torch

from mask_comparison import MaskUses, compare, static_path
from mask_idioms import rewritten

NAN, INF = float("nan"), float("inf")


def t(*values, **options):
    return torch.tensor(values, **options)


def mask(*values):
    return t(*values, dtype=torch.bool)


def square():
    return torch.arange(9.0).reshape(3, 3)


def store(x, m, v):
    x[m] = v
    return x


def copy(x, m, y):
    x[m] = y[m]
    return x


def add(x, m, v):
    x[m] += v
    return x


def add_selection(x, m, y):
    x[m] += y[m]
    return x


def multiply(x, m, v):
    x[m] *= v
    return x


def multiply_by_selection(x, m, y):
    x[m] *= y[m]
    return x


def divide(x, m, v):
    x[m] /= v
    return x


def total(x, m):
    return x[m].sum()


def mean(x, m):
    return x[m].mean()


def maximum(x, m):
    return x[m].max()


def minimum(x, m):
    return x[m].min()


def test_aliases_views_and_the_caller_see_the_store():
    base = square()
    alias, row = base, base[1]
    with static_path():
        rewritten(store)(base.t(), mask(1, 0, 0), -1)
    assert alias[:, 0].tolist() == [-1, -1, -1]
    assert row.tolist() == [-1, 4, 5]


def test_a_mask_of_lower_rank_aligns_with_the_leading_dimensions():
    assert compare(store, lambda: (square(), mask(1, 0, 0), -1))[0].tolist() == [-1, -1, -1]


@pytest.mark.parametrize("shape", [(1,), (3, 1), (1, 3), (2,), (3, 3, 1)])
@pytest.mark.parametrize("function", [store, add, copy])
def test_a_mask_of_the_wrong_shape_raises(function, shape):
    value = square() if function is copy else 1
    error = compare(function, lambda: (square(), torch.ones(shape, dtype=torch.bool), value))
    assert isinstance(error, IndexError)


@pytest.mark.parametrize(
    ("dtype", "value", "stored"),
    [
        (torch.long, 0.5, 0),
        (torch.bool, 0, False),
        (torch.bfloat16, torch.tensor(0.1), 0.10009765625),
        (torch.float16, -1e9, -INF),
    ],
)
def test_a_store_keeps_the_dtype(dtype, value, stored):
    result = compare(store, lambda: (torch.ones(2, dtype=dtype), mask(1, 0), value))
    assert (result.dtype, result.tolist()) == (dtype, [stored, 1])


def test_a_number_that_does_not_fit_raises():
    error = compare(store, lambda: (t(1, 2, dtype=torch.int8), mask(1, 0), 300))
    assert "overflow" in str(error)


def test_an_update_that_would_promote_raises():
    assert "can't be cast" in str(compare(add, lambda: (t(1, 2), mask(1, 0), 0.5)))


def test_a_selection_of_another_dtype_raises():
    error = compare(copy, lambda: (t(1.0, 2.0).bfloat16(), mask(1, 1), t(3.0, 4.0)))
    assert "dtypes match" in str(error)


@pytest.mark.parametrize("function", [store, add])
def test_a_vector_is_scattered_and_not_broadcast(function):
    def operands(*values):
        return lambda: (torch.zeros(3), mask(0, 1, 1), t(*values))

    assert compare(function, operands(7.0, 8.0), static=False).tolist() == [0, 7, 8]
    assert isinstance(compare(function, operands(7.0, 8.0, 9.0)), RuntimeError)


def test_selections_that_broadcast_along_the_selected_elements():
    result = compare(copy, lambda: (square(), mask(1, 1, 1), t(1.0, 2.0, 3.0)), static=False)
    assert result[0].tolist() == [1, 2, 3]


@pytest.mark.parametrize("reduce", [total, mean, maximum, minimum])
def test_what_is_masked_out_reaches_no_result_and_no_gradient(reduce):
    def make():
        return t(2.0, NAN, INF, -INF, requires_grad=True), mask(1, 0, 0, 0)

    assert compare(reduce, make) == 2


@pytest.mark.parametrize(
    ("function", "value"),
    [(multiply, 2.0), (multiply, INF), (divide, 0.0), (multiply_by_selection, [2.0, NAN])],
)
def test_gradients_of_an_update_take_no_nan_from_outside(function, value):
    def make():
        return t(3.0, NAN, requires_grad=True), mask(1, 0), torch.tensor(value, requires_grad=True)

    compare(function, make)


def test_a_function_of_a_selection_sees_only_what_is_selected():
    def logarithm(x, m):
        x[m] += 1
        return torch.log(x[m]).sum()

    compare(logarithm, lambda: (t(1.0, 0.0, requires_grad=True), mask(1, 0)), static=False)


def test_a_mean_under_a_row_mask_divides_by_every_element():
    assert compare(mean, lambda: (square(), mask(0, 1, 1))) == 5.5


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_half_precision_mean_accumulates_in_fp32(dtype):
    many = torch.ones(70_001, dtype=dtype)
    assert compare(mean, lambda: (many, torch.arange(70_001) > 0)) == 1
    for seed in range(50):
        generator = torch.Generator().manual_seed(seed)
        x = torch.randint(-500, 500, (300,), generator=generator).to(dtype)
        compare(mean, lambda: (x, torch.arange(300) % 7 > 0))  # noqa: B023


def test_an_empty_mean_is_nan_with_zero_gradients():
    x = t(1.0, 2.0, requires_grad=True)
    with static_path():
        result = rewritten(mean)(x, mask(0, 0))
    result.backward()
    assert result.isnan()
    assert x.grad.tolist() == [0, 0]


def test_an_integer_mean_raises():
    assert "floating point" in str(compare(mean, lambda: (t(1, 2), mask(1, 0))))


@pytest.mark.parametrize("reduce", [maximum, minimum])
def test_an_empty_extreme_raises(reduce):
    assert isinstance(compare(reduce, lambda: (t(1.0, 2.0), mask(0, 0))), RuntimeError)


@pytest.mark.parametrize("dtype", [torch.int8, torch.int64])
def test_the_neutral_element_of_integers(dtype):
    low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    assert compare(maximum, lambda: (t(low, 5, dtype=dtype), mask(1, 0))) == low
    assert compare(minimum, lambda: (t(high, 5, dtype=dtype), mask(1, 0))) == high


def test_an_infinite_extreme_shares_its_gradient_only_with_what_is_selected():
    compare(maximum, lambda: (t(-INF, -INF, 1.0, requires_grad=True), mask(1, 1, 0)))


def test_a_sum_over_a_dimension_is_left_alone():
    def over_first(x, m):
        x[m] += 1
        return x[m].sum(0)

    assert compare(over_first, lambda: (square(), square() > 6), static=False) == 17


@pytest.mark.parametrize("function", [store, add])
@pytest.mark.parametrize("index", [mask(1, 0), (..., mask(1, 0)), (0, mask(1, 0))])
def test_a_leaf_raises_unless_gradients_are_off(function, index):
    parameter, expected = torch.nn.Parameter(torch.zeros(2, 2)), torch.zeros(2, 2)
    with static_path(), pytest.raises(RuntimeError, match="leaf Variable"):
        rewritten(function)(parameter, index, 1)
    assert not parameter.any()
    with static_path(), torch.no_grad():
        rewritten(function)(parameter, index, 1)
    assert torch.equal(parameter, function(expected, index, 1))


@pytest.mark.parametrize(
    "overlapping", [lambda: torch.zeros(2).expand(2, 2), lambda: torch.zeros(3).unfold(0, 2, 1)]
)
def test_elements_that_share_memory(overlapping):
    result = compare(store, lambda: (overlapping(), mask([0, 1], [0, 0]), 1), static=False)
    assert result.sum() == 2


def test_a_mask_that_is_its_own_target():
    def clear(x):
        x[x] = False
        return x

    assert not compare(clear, lambda: (mask(1, 0),)).any()


def test_a_source_that_overlaps_its_target():
    def shift(x, m):
        x[1:][m] = x[:-1][m]
        return x

    assert compare(shift, lambda: (t(1, 2, 3), mask(1, 1))).tolist() == [1, 1, 2]


def test_an_update_reads_its_target_before_its_operand_runs():
    def clearing(x, m):
        x[m] += x.zero_().sum() + 1
        return x

    assert compare(clearing, lambda: (t(5, 6), mask(1, 0))).tolist() == [6, 0]


def test_an_index_that_is_drawn_twice_is_two_masks():
    def draw(x, y, masks):
        x[0, ~masks.pop()] = 0
        x[0, masks.pop()] = y[0, masks.pop()]
        return x

    def make():
        return t([1, 2]), t([3, 4]), [mask(1, 0), mask(0, 1), mask(1, 1)]

    assert compare(draw, make, static=False).tolist() == [[4, 2]]


def test_each_operand_is_evaluated_once_and_in_order():
    class Noting:
        def __init__(self):
            self.read = []

        def __getattr__(self, name):
            self.read.append(name)
            return {"m": mask(1, 0), "c": 2}.get(name, t(1.0, 2.0))

    def sites(o):
        o.x[o.m] = o.c
        o.x[o.m] = o.y[o.m]
        o.x[o.m] *= o.c
        o.x[o.m] -= o.y[o.m]
        return o.x[o.m].sum(), torch.max(o.y[o.m]), "".join(o.read)

    with static_path():
        assert rewritten(sites)(Noting()) == sites(Noting()) == (1, 1, "cxmymxmxmcxmymxmym")


@pytest.mark.parametrize(
    "index",
    [1, slice(1), t(2, 0), [True, False, True], True, numpy.arange(3) > 0],
    ids=repr,
)
@pytest.mark.parametrize("function", [store, add, copy, add_selection])
def test_other_indexes_take_the_original_path(function, index):
    value = -square() if function in (copy, add_selection) else 9
    result = compare(function, lambda: (square(), index, value), static=None)
    assert not torch.equal(result, square())


@pytest.mark.parametrize("index", [(mask(1, 0, 1), mask(0, 1, 1)), (mask(1, 0, 1), t(2, 0))])
def test_a_mask_beside_another_tensor_takes_the_original_path(index):
    compare(store, lambda: (square(), index, 9), static=False)


@pytest.mark.parametrize(
    ("make", "index"),
    [
        (lambda: numpy.arange(3.0), numpy.arange(3) > 0),
        (lambda: numpy.arange(3.0), mask(1, 0, 1)),
        (lambda: pandas.DataFrame({"a": [1, 2]}), pandas.Series([True, False])),
        (lambda: pandas.DataFrame({"a": [1, 2]}), "a"),
        (lambda: collections.defaultdict(int), "a"),
        (lambda: [1, 2], 1),
    ],
)
@pytest.mark.parametrize("function", [store, add, copy, add_selection])
def test_other_objects_take_the_original_path(function, make, index):
    def run(version):
        return repr(version(make(), index, make() if function in (copy, add_selection) else 7))

    with static_path():
        assert run(rewritten(function)) == run(function)


@pytest.mark.parametrize("function", [copy, add_selection])
def test_no_stand_in_is_left_in_another_object(function):
    key = mask(1, 0)
    with static_path():
        stored = rewritten(function)({key: t(0.0)}, key, t(3.0, 4.0))[key]
    assert type(stored) is torch.Tensor
    assert stored.tolist() == [3]


def test_a_subclass_keeps_its_own_indexing():
    class Logged(torch.Tensor):
        def __setitem__(self, index, value):
            self.stored = value

    with static_path():
        assert rewritten(store)(square().as_subclass(Logged), mask(1, 0, 0), 4).stored == 4


def test_off_the_static_path_the_original_operations_run():
    with MaskUses() as uses:
        rewritten(copy)(square(), mask(1, 0, 1), square())
        rewritten(total)(square(), mask(1, 0, 1))
    assert uses.count == 3
