"""Each idiom against its original, over seeded random operands."""

import random

import pytest
import torch

from mask_comparison import compare

CASES = 250
FLOATS = [torch.float32, torch.float64, torch.bfloat16, torch.float16]
DTYPES = [*FLOATS, torch.int64, torch.int32, torch.int8, torch.uint8, torch.bool, torch.complex64]
NUMBERS = [0, 1, 2, 3, -1, True, False, 0.5, -2.5, -1e9, 300, 1j, float("nan"), float("inf")]
OPERATORS = ["=", "+=", "-=", "*=", "/=", "//=", "%=", "**=", "&=", "|=", "^=", "<<=", ">>="]


class Case:
    """A tensor, an index with one mask, and other operands that fit them."""

    def __init__(self, seed, specials=True):
        self.random = choose = random.Random(seed)
        self.generator = torch.Generator().manual_seed(seed)
        self.specials = specials
        self.dtype = choose.choice(DTYPES + FLOATS)
        self.shape = [choose.choice([1, 2, 3, 3]) for _ in range(choose.choice([0, 1, 2, 2, 3, 4]))]
        start = choose.randint(0, max(0, len(self.shape) - 1))
        end = choose.randint(min(start + 1, len(self.shape)), len(self.shape))
        density = choose.choice([0, 0.3, 0.6, 0.6, 1])
        self.mask = torch.rand(self.shape[start:end], generator=self.generator) < density
        before = [self.basic() for _ in range(start)]
        after = [self.basic() for _ in range(choose.randint(0, len(self.shape) - end))]
        if end == len(self.shape) and choose.random() < 0.3:
            before = [...]
        if choose.random() < 0.15:
            choose.choice([before, after]).append(None)
        self.index = (*before, self.mask, *after) if before or after else self.mask

    def basic(self):
        return self.random.choice([slice(None), slice(None), slice(None, None, 2), 0, -1])

    def tensor(self, shape=None, dtype=None):
        """Perhaps a view, perhaps with a gradient, perhaps with NaN and infinities."""
        shape, dtype = self.shape if shape is None else shape, dtype or self.dtype
        is_view = self.random.random() < 0.4
        # Halves of small numbers, so that sums are exact in any order.
        whole = torch.randint(-6, 7, [*shape[::-1], 2], generator=self.generator) / 2
        if dtype in FLOATS and self.specials and self.random.random() < 0.4:
            for special in ("nan", "inf", "-inf"):
                whole[torch.rand(whole.shape, generator=self.generator) < 0.12] = float(special)
        whole = whole.to(dtype) if dtype in FLOATS else whole.long().to(dtype)
        view = whole[..., 1].permute(list(range(len(shape)))[::-1])
        if is_view:
            return view
        return view.clone().requires_grad_(dtype in FLOATS and self.random.random() < 0.7)

    def shared_value(self):
        """A tensor that is the same for each selected element."""
        items = self.index if isinstance(self.index, tuple) else (self.index,)
        none, every = torch.zeros_like(self.mask), torch.ones_like(self.mask)
        shapes = [
            torch.empty(self.shape)[tuple(m if i is self.mask else i for i in items)].shape
            for m in (none, every)
        ]
        shape = [a if a == b and self.random.random() < 0.8 else 1 for a, b in zip(*shapes)]  # noqa: B905
        return self.tensor(shape[self.random.randint(0, len(shape)) :])


@pytest.fixture
def define(toy):
    return lambda body: toy.load(f"import torch\ndef f(x, i, v=None):\n    {body}\n").f


def tolerance(dtype):
    """Gradients are summed in another order, and powers are vectorised in another way."""
    loose = dtype in (torch.bfloat16, torch.float16)
    return {"rtol": 0.05, "atol": 0.05} if loose else {"rtol": 1e-5, "atol": 1e-5}


def check(function, value, is_exact, skip=lambda case, value: False, static=True):
    succeeded = 0
    for seed in range(CASES):

        def make(seed=seed):
            case = Case(seed)
            return case.tensor(), case.index, value(case)

        case = Case(seed)
        case.tensor()
        if skip(case, value(case)):
            continue
        try:
            close = {} if is_exact else tolerance(case.dtype)
            result = compare(function, make, static=static, **close)
        except AssertionError as error:
            error.add_note(f"seed {seed}: {make()}")
            raise
        succeeded += not isinstance(result, Exception)
    assert succeeded > CASES / 10


def is_zero_division_of_nothing(case, value):
    """The documented case: the static form divides even when the mask is empty."""
    return not case.mask.any() and case.dtype not in FLOATS and not isinstance(value, torch.Tensor)


@pytest.mark.parametrize("operator", OPERATORS)
def test_a_number(define, operator):
    def skip(case, value):
        return operator in ("//=", "%=", "**=") and is_zero_division_of_nothing(case, value)

    function = define(f"x[i] {operator} v; return x")
    check(function, lambda case: case.random.choice(NUMBERS), operator != "**=", skip)


@pytest.mark.parametrize("operator", OPERATORS)
def test_a_selection_by_the_same_mask(define, operator):
    function = define(f"x[i] {operator} v[i]; return x")
    check(function, Case.tensor, is_exact=operator != "**=")


@pytest.mark.parametrize("operator", OPERATORS)
def test_a_tensor_that_the_selected_elements_share(define, operator):
    def skip(case, value):
        return operator in ("//=", "%=") and not case.mask.any() and value.ndim == 0

    function = define(f"x[i] {operator} v; return x")
    check(function, Case.shared_value, operator in ("=", "+=", "-="), skip)


@pytest.mark.parametrize("operator", ["=", "+=", "*=", "/="])
@pytest.mark.parametrize("value", ["v", "v[i]"])
def test_an_operand_of_another_dtype(define, operator, value):
    def other(case):
        return case.tensor([] if value == "v" else None, case.random.choice(DTYPES))

    def skip(case, value):  # The documented case: only the original reads the value to check it.
        narrow = case.dtype not in FLOATS or case.dtype == torch.float16
        return operator == "=" and value.numel() == 1 and narrow

    check(define(f"x[i] {operator} {value}; return x"), other, False, skip, static=None)


@pytest.mark.parametrize("form", ["x[i].{}()", "torch.{}(x[i])"])
@pytest.mark.parametrize("name", ["sum", "mean", "max", "min"])
def test_a_reduction(define, name, form):
    function = define(f"return {form.format(name)}")
    check(function, lambda case: None, is_exact=name == "sum")
