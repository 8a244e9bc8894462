"""One call of a head, and what earlier calls tell of how its logits will be used.

Some choices come before the program shows what it wants of the logits: whether to defer them at
all, whether the first loss should make its gradients at once, and which metrics to work out on its
way. A training loop does the same at every step, so each call goes by the head's earlier ones.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from rewriter_transforms.notices import say_once

# A number for each token, such as its entropy: one of the functions in `statistics.py`.
Statistic = Callable[[Tensor], Tensor]


@dataclass
class Usage:
    """What is done with a head's logits."""

    statistics: set[Statistic] = field(default_factory=set)
    has_second_loss: bool = False  # A gradient comes from more than their first loss.
    needs_whole_gradient: bool = False  # They are read, and a gradient comes back through that.


@dataclass(eq=False)
class Habits:
    """What a head remembers between its calls."""

    expected: Usage = field(default_factory=Usage)
    seen: Usage = field(default_factory=Usage)

    def learn(self) -> None:
        """Expect what was seen. A statistic that the last call did not need is forgotten."""
        self.expected = self.seen
        self.seen = replace(self.seen, statistics=set())


# For each head, its habits with grad mode on and with it off: training and evaluation differ.
_habits: WeakKeyDictionary[torch.nn.Module, dict[bool, Habits]] = WeakKeyDictionary()


@dataclass(eq=False)
class HeadCall:
    """What all logits from one call of a head share."""

    transform: str  # Its name, for messages.
    model_name: str
    habits: Habits
    statistics: frozenset[Statistic]  # Those that each pass over the logits collects.
    has_loss: bool = False  # Whether labels have been picked from these logits.
    differentiable_uses: int = 0  # How many results with a gradient have been computed from them.
    first_reader: str | None = None  # The name of the first function that needed them whole.
    tallies: dict[Any, Any] = field(default_factory=dict)  # `tally.py` keeps its own here.

    def warn_of_stock_path(self, reason: str) -> None:
        say_once(f"{self.transform} runs the stock path for {self.model_name}: {reason}")

    def warn_of_read(self) -> None:
        reader = self.first_reader or "backward"
        self.warn_of_stock_path(f"`{reader}` needs all the logits at once, or their gradient")


def begin_call(transform: str, model_name: str, head: torch.nn.Module) -> HeadCall:
    habits = _habits.setdefault(head, {}).setdefault(torch.is_grad_enabled(), Habits())
    # Gradient checkpointing repeats a call within the backward pass, and both must choose alike.
    is_in_backward_pass = torch._C._current_graph_task_id() != -1
    if not is_in_backward_pass:
        habits.learn()
    return HeadCall(transform, model_name, habits, frozenset(habits.expected.statistics))
