"""Holds what `locate/` says of a library's source against that library, imported."""

import importlib
import inspect
import random
import sys
from collections import Counter
from types import FunctionType, ModuleType

from rewriter.locate import Installed, definitions_named, find_functions
from rewriter.locate.meaning import Kind
from rewriter.locate.parameters import interface_of
from rewriter.locate.resolver import Resolver
from rewriter.model import Target

NAMES_A_MODULE = 25
ATTRIBUTES_A_CLASS = 12
MISSING = object()
QUESTIONS = ("existence", "home", "bases", "owner", "parameters")


class Comparison:
    """`wrong` lists each disagreement. `asked` and `answered` count questions by their kind."""

    def __init__(self, package, seed, modules):
        self.library = Installed()
        self.resolver = Resolver(self.library)
        self.chance = random.Random(seed)
        self.wrong, self.asked, self.answered = [], Counter(), Counter()
        names = sorted(self.library.modules(f"{package}.**"))
        imported = 0
        for name in [package, *self.chance.sample(names, len(names))]:
            if imported < modules and (module := self.imported(name)):
                self.compare_module(name, module)
                imported += 1

    def assert_few_unanswered(self):
        """A model that could never tell would never be wrong."""
        shares = {kind: self.answered[kind] / self.asked[kind] for kind in QUESTIONS}
        assert min(shares.values()) >= 0.7, shares

    def imported(self, name):
        if self.library.source(name) is None:
            return None
        try:
            return importlib.import_module(name)
        except Exception:  # It needs a package that is not installed.
            return None

    def check(self, question, target, said, truth):
        """`said` is None where the model says that it cannot tell."""
        self.asked[question] += 1
        if said is not None:
            self.answered[question] += 1
            if said != truth:
                self.wrong.append(f"{question} of {target}: said {said}, and it is {truth}")

    def sample(self, names, count):
        names = sorted(name for name in names if name.isidentifier())
        return self.chance.sample(names, min(count, len(names)))

    def compare_module(self, name, module):
        public = [each for each in dir(module) if not each.startswith("__")]
        for attribute in [*self.sample(public, NAMES_A_MODULE), "never_defined"]:
            try:
                value = getattr(module, attribute, MISSING)
            except Exception:  # A lazy package's name that needs another package.
                continue
            target = Target(name, attribute)
            meaning = self.resolver.resolve(target)
            self.check("existence", target, meaning.exists, value is not MISSING)
            if value is MISSING or is_placeholder(value) or meaning.has_alternatives:
                continue
            if isinstance(value, type | FunctionType | ModuleType) and has_source(value):
                home = meaning.home and object_at(meaning.home)
                self.check("home", target, home and home is value, True)
            if meaning.kind == Kind.CLASS and is_as_written(value, meaning.home):
                self.compare_class(meaning.home, value)
            elif meaning.kind == Kind.FUNCTION:
                self.compare_parameters(meaning.home, value)

    def compare_class(self, home, cls):
        ancestors = self.resolver.ancestors(home)
        is_known = all(base.has_source or base.builtin for base in ancestors)
        said = [base.builtin or object_at(base.name) for base in ancestors] if is_known else None
        self.check("bases", home, said, list(cls.__mro__[1:]))
        plain = [name for name in dir(cls) if not name.startswith("__") and "__" not in name]
        for name in [*self.sample(plain, ATTRIBUTES_A_CLASS), "__init__", "never_defined"]:
            target = Target(home.module, f"{home.qualname}.{name}")
            owner = next((base for base in cls.__mro__ if name in vars(base)), None)
            method = vars(owner)[name] if owner else None
            if is_monkeypatch(method, owner):
                continue
            meaning = self.resolver.resolve(target)
            self.check("existence", target, meaning.exists, owner is not None)
            # What a decorator or a metaclass generates, as a dataclass's `__init__`, has no source.
            if is_written_in(method, owner) and meaning.home:
                said = object_at(Target(meaning.home.module, meaning.home.container))
                self.check("owner", target, None if meaning.doubt else said, owner)
                self.compare_parameters(meaning.home, method)

    def compare_parameters(self, home, function):
        functions = find_functions(self.library, home)
        function = inspect.unwrap(function)
        if len(functions) == 1 and is_compiled_from(function, functions[0]):
            said = interface_of(functions[0].text).signature
            self.check("parameters", home, shape(said), shape(signature_of_code(function)))


def object_at(target):
    found = importlib.import_module(target.module)
    for name in filter(None, target.qualname.split(".")):
        found = getattr(found, name)
    return found


def is_placeholder(value):
    """transformers puts a class that only raises in the place of one that needs another package."""
    return isinstance(value, type) and "_backends" in vars(value)


def has_source(value):
    module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
    return str(vars(module).get("__file__")).endswith(".py") if module else False


def is_as_written(cls, home):
    """False if a decorator or a later assignment has put another class in its place."""
    (*others, last) = definitions_named(Installed().source(home.module), home.qualname)
    return isinstance(cls, type) and not others and cls.__name__ in last.text


def is_monkeypatch(method, owner):
    """Once it has built a model, transformers has added a local function to `torch.nn.Module`."""
    if not isinstance(method, FunctionType) or "<locals>" not in method.__qualname__:
        return False
    return method.__module__.partition(".")[0] != owner.__module__.partition(".")[0]


def is_written_in(method, owner):
    is_function = isinstance(method, FunctionType)
    code = inspect.unwrap(method).__code__ if is_function else None
    return is_function and code.co_qualname == f"{owner.__qualname__}.{code.co_name}"


def is_compiled_from(function, definition):
    code = getattr(function, "__code__", None)
    return code and (code.co_name, code.co_firstlineno) == (definition.name, definition.line)


def signature_of_code(function):
    """Without any `__signature__` that a decorator has stated."""
    bare = FunctionType(function.__code__, {}, None, function.__defaults__, function.__closure__)
    bare.__kwdefaults__ = function.__kwdefaults__
    return inspect.signature(bare)


def shape(signature):
    return [(p.name, p.kind, p.default is p.empty) for p in signature.parameters.values()]
