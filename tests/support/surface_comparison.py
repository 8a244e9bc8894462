"""Holds what `locate/objects/` says of a library's source against that library, imported."""

import importlib
import inspect
import random
import warnings
from collections import Counter
from types import FunctionType

from model_comparison import MISSING, is_as_written, is_monkeypatch, is_placeholder, object_at
from rewriter.locate import Installed
from rewriter.locate.objects.argument_fit import Passed
from rewriter.locate.objects.surface import Surface
from rewriter.locate.objects.things import AClass, AFunction, AModule, AnInstance, instance_of
from rewriter.model import Target

NAMES_AN_OBJECT = 14
CALLS_A_FUNCTION = 4
QUESTIONS = ("of a module", "of a class", "of an instance", "call", "abstract")


class SurfaceComparison:
    """`wrong` lists each disagreement. `asked` and `answered` count questions by their kind."""

    def __init__(self, package, seed, modules, also=()):
        """`also` has instances to compare, beside those that can be made without arguments."""
        self.package = package
        self.surface = Surface(Installed())
        self.chance = random.Random(seed)
        self.wrong, self.asked, self.answered = [], Counter(), Counter()
        names = sorted(self.surface.library.modules(f"{package}.**"))
        with warnings.catch_warnings(action="ignore"):
            for name in [package, *self.chance.sample(names, min(modules, len(names)))]:
                try:
                    module = importlib.import_module(name)
                except Exception:  # It needs a package that is not installed.
                    continue
                self.compare_module(name, module)
            for instance in also:
                cls = AClass(_home_of(type(instance)))
                self.compare_instance(instance_of(cls), instance)

    def assert_few_unanswered(self):
        """A model that could never tell would never be wrong."""
        shares = {kind: self.answered[kind] / self.asked[kind] for kind in QUESTIONS}
        assert min(shares.values()) >= 0.7, shares

    def check(self, question, subject, said, truth):
        self.asked[question] += 1
        if said is not None:
            self.answered[question] += 1
            if said != truth:
                self.wrong.append(f"{question}: {subject}: said {said}, and it is {truth}")

    def sample(self, names):
        names = sorted(name for name in names if name.isidentifier() and "__" not in name)
        return [*self.chance.sample(names, min(NAMES_AN_OBJECT, len(names))), "never_defined"]

    def compare_presence(self, question, holder, live, name):
        """Gives the live attribute."""
        try:
            value = getattr(live, name, MISSING)
        except Exception:  # A lazy name that needs another package, or a property that fails.
            return MISSING
        if value is MISSING and name != "never_defined":  # A property or a slot without a value.
            return MISSING
        is_there = self.surface.find(holder, name).is_there
        said = is_there if is_there or self.surface.lacks(holder, name) else None
        self.check(question, f"{holder} {name}", said, value is not MISSING)
        return value

    def compare_module(self, name, module):
        for attribute in self.sample(dir(module)):
            value = self.compare_presence("of a module", AModule(name), module, attribute)
            if value is MISSING or is_placeholder(value):
                continue
            thing = self.surface.inference.attribute(AModule(name), attribute).only
            self.compare_thing(thing, value)
            if isinstance(thing, AClass) and thing.home.package == self.package:
                if is_as_written(value, thing.home):
                    self.compare_class(thing, value)
            elif isinstance(thing, AFunction):
                self.compare_calls(thing, value)

    def compare_thing(self, thing, value):
        if isinstance(thing, AnInstance) and value is not None:
            cls = object_at(thing.cls)
            fits = type(value) is cls if thing.is_exact else isinstance(value, cls)
            self.check("class of a value", f"{thing}, for a {type(value)}", True, fits)

    def compare_class(self, cls, live):
        for name in self.sample(dir(live)):
            owner = next((base for base in live.__mro__ if name in vars(base)), None)
            if not (owner and is_monkeypatch(vars(owner)[name], owner)):
                self.compare_presence("of a class", cls, live, name)
        lacking = self.surface.classes.lacking(cls, frozenset())
        said = {home.qualname.rpartition(".")[2] for home in lacking}
        self.check("abstract", cls, said <= set(getattr(live, "__abstractmethods__", ())), True)
        if self.surface.classes.is_structural(cls):  # It cannot be called at all.
            return
        self.compare_calls(cls, live)
        if self.surface.callees.of(cls) and _binds(live, Passed()):
            try:
                instance = live()
            except Exception:
                return
            if type(instance) is live:
                self.compare_instance(instance_of(cls), instance)

    def compare_instance(self, holder, instance):
        own = getattr(instance, "__dict__", {})
        for name in [*self.sample(own), *self.sample(dir(type(instance)))]:
            if not is_monkeypatch(getattr(type(instance), name, None), type(instance)):
                value = self.compare_presence("of an instance", holder, instance, name)
                if value is not MISSING:
                    thing = self.surface.inference.attribute(holder, name).only
                    self.compare_thing(thing, value)
                    if isinstance(thing, AFunction):
                        self.compare_calls(thing, value)

    def compare_calls(self, called, live):
        """Random arguments, against the signature. Where `**kwargs` go, that cannot show."""
        is_function = isinstance(getattr(live, "__func__", live), FunctionType | type)
        try:
            parameters = list(inspect.signature(live).parameters) if is_function else None
        except ValueError:  # A class that inherits from a builtin.
            return
        for _ in range(CALLS_A_FUNCTION if parameters is not None else 0):
            keywords = [name for name in [*parameters, "nothing"] if self.chance.random() < 0.3]
            passed = Passed(self.chance.randint(0, len(parameters) + 1), tuple(keywords))
            fit = self.surface.callees.fit(called, passed)
            if fit is None or not fit.is_clear:
                said = None
            elif fit.callees[0].handled:
                continue
            else:
                said = fit.misfit is None or len(fit.callees) > 1
            self.check("call", f"{called} {passed}", said, _binds(live, passed))


def _binds(live, passed):
    try:
        signature = inspect.signature(live)
        signature.bind(*[None] * passed.positional, **dict.fromkeys(passed.keywords))
    except (TypeError, ValueError):
        return False
    return True


def _home_of(cls):
    return Target(cls.__module__, cls.__qualname__)
