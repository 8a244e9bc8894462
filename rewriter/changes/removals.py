"""Decides whether a module, a name or an attribute is gone, and what upstream removed.

A name is gone if the baseline has it, and nothing in the judged release suggests it. Something that
could make any name, such as a `__getattr__`, saves the name only if it is new: one that the
baseline had too was there for other names.
"""

import re

from rewriter.locate import Library, definitions_in
from rewriter.locate.definition import Class, Function
from rewriter.locate.objects.modules.module_aliases import is_spelled_as_alias, module_suppliers
from rewriter.locate.objects.presence import Presence, Sighting, Supplier
from rewriter.locate.objects.surface import Surface
from rewriter.locate.objects.things import (
    AModule,
    AnInstance,
    Holder,
    Receiver,
    class_of,
    place_of,
)
from rewriter.locate.text_search import modules_matching
from rewriter.model import Target


class Removals:
    def __init__(self, old: Surface, new: Surface) -> None:
        self._old = old
        self._new = new

    def removed_module(self, module: str) -> str | None:
        """The outermost package that is gone with a module, or the module. None if it is not."""
        baseline, judged = self._old.library, self._new.library
        if judged.has(module) or not self._has_module(baseline, module):
            return None
        outermost = module
        while (parent := outermost.rpartition(".")[0]) and not judged.has(parent):
            outermost = parent
        if self._may_be_in_another_distribution(outermost):
            return None
        if any(is_spelled_as_alias(judged, name) for name in {module, outermost}):
            return None
        suppliers = module_suppliers(judged, outermost)
        is_opaque = any(not supplier.has_source for supplier in suppliers)
        if is_opaque or not suppliers <= module_suppliers(baseline, outermost):
            return None
        return outermost

    @staticmethod
    def _has_module(library: Library, module: str) -> bool:
        return library.has(module) or is_spelled_as_alias(library, module)

    def _may_be_in_another_distribution(self, module: str) -> bool:
        """Whether a module that a release lacks may now come with one of its dependencies.

        Distributions share a namespace package. And one that has lost the very package that it is
        named for has been split up, and now only requires its parts.
        """
        package, *inner = module.split(".")
        if not inner:
            release = self._old.library.release(module)
            return release is None or release.name == package.lower().replace("_", "-")
        above = (".".join([package, *inner[:count]]) for count in range(len(inner)))
        return not any(self._new.library.source(name) for name in above)

    def is_gone(self, before: Holder, after: Holder, name: str) -> bool:
        """Whether an attribute is gone, given its holder in the baseline and in the other."""
        if self._new.may_have(after, name):
            return False
        now = self._new.find(after, name)
        then = self._old.find(before, name)
        if not then.is_there:
            return False
        if now.presence is Presence.UNSPELLED and self._may_be_supplied(before, after, name, then):
            return False
        if isinstance(after, AModule):
            submodule = f"{after.name}.{name}"
            if self._old.library.has(submodule) and not self.removed_module(submodule):
                return False
        if isinstance(after, Receiver) and not after.is_exact and self._subclass_has(after, name):
            return False
        return not self._is_set_from_outside(after, name)

    def _may_be_supplied(self, before: Holder, after: Holder, name: str, then: Sighting) -> bool:
        """Whether something that could make any name may well make this one."""
        suppliers = self._new.suppliers(after)
        known = {supplier.label for supplier in self._old.suppliers(before)}
        definitions = self._old.scopes.definitions(then.home) if then.home else []
        was_method = any(isinstance(definition, Function) for definition in definitions)
        if was_method:
            idle = (each for each in suppliers if self._is_idle(each, known, after, name, then))
            suppliers = suppliers.difference(idle)
        new = [supplier for supplier in suppliers if supplier.label not in known]
        # Code that sets computed names on an instance may take any data from its caller.
        if not all(each.only_sets and (was_method or each.sets_on_class) for each in new):
            return True
        if any(supplier.borrows for supplier in suppliers) and self._is_defined(after, name):
            return True
        unread = [supplier for supplier in suppliers if not supplier.has_source]
        if not all(supplier.is_foreign for supplier in unread):
            return True  # The library may have moved it into a base that is compiled or computed.
        return bool(unread) and self._may_have_overridden(then.home, name)

    def _is_idle(
        self, supplier: Supplier, known: set[str], holder: Holder, name: str, then: Sighting
    ) -> bool:
        """Whether a decorator or a computed base has nowhere to get a lost method from."""
        is_base = not supplier.has_source
        # A base that is new may bring another package's methods.
        if not supplier.needs_spelling or (is_base and supplier.label not in known):
            return False
        if self._may_have_overridden(then.home, name) or self._is_defined(holder, name):
            return False
        as_string = rf"[\"']{re.escape(name)}[\"']"
        naming = modules_matching(self._new.library, place_of(holder).package, as_string, name)
        if is_base or isinstance(holder, AModule):
            return not naming
        # Another package's decorator knows only the names that it is given.
        order = self._new.classes.order(class_of(holder))
        return not any(ancestor.name.module in naming for ancestor in order)

    def _is_defined(self, holder: Holder, name: str) -> bool:
        """Whether anything in the judged package has the name, and so could lend it."""
        word = re.escape(name)
        if isinstance(holder, AModule):
            regex = rf"^(?:(?:async )?def |class )?{word}\b"
        else:
            regex = rf"^\s+(?:(?:async )?def {word}\b|(?:self\.)?{word}(?::| =))"
        return bool(modules_matching(self._new.library, place_of(holder).package, regex, name))

    def _may_have_overridden(self, home: Target | None, name: str) -> bool:
        """Whether the baseline's definition shows that a base without source has the name too."""
        texts = [each.text for each in self._old.scopes.definitions(home)] if home else []
        sign = rf"super\(.*\)\.{re.escape(name)}\b|\.{re.escape(name)}\(\s*self\b|@\S*override\b"
        return any(re.search(sign, text) for text in texts)

    def _subclass_has(self, holder: Receiver, name: str) -> bool:
        """Whether a subclass in the judged release has an attribute that its base has lost.

        Only files that name the class and spell the attribute are searched.
        """
        home = place_of(holder)
        word = re.escape(name)
        regex = rf"\bdef {word}\b|\bself\.{word}\b[^=\n]*=[^=]|^\s+{word}(?::| =)"
        for module in modules_matching(self._new.library, home.package, regex, name):
            source = self._new.library.source(module)
            if source is None or not source.may_mention(home.qualname.rpartition(".")[2]):
                continue
            for cls in definitions_in(source):
                if isinstance(cls, Class) and cls.is_targetable and name in cls.text:
                    bases = (base.name for base in self._new.resolver.ancestors(cls.target))
                    subclass = AnInstance(cls.target, is_exact=True)
                    if home in bases and self._new.find(subclass, name).is_there:
                        return True
        return False

    def _is_set_from_outside(self, holder: Holder, name: str) -> bool:
        """Whether a file has `holder.name = ...`, or names the holder and gains `x.name = `."""
        word = re.escape(name)
        regex = rf"(?<!\bself)\.{word} *=[^=]|setattr\(\s*(?!self\b)[\w.]+,\s*[\"']{word}[\"']"
        holder_names = self._names_of(holder)
        for module in modules_matching(self._new.library, place_of(holder).package, regex, name):
            source, earlier = self._new.library.source(module), self._old.library.source(module)
            if source is None or not any(map(source.may_mention, holder_names)):
                continue
            old_lines = {line.strip() for line in earlier.lines} if earlier else set()
            writes = [line for line in source.lines if name in line and re.search(regex, line)]
            if any(f"{each}.{name}" in line for line in writes for each in holder_names):
                return True
            if isinstance(holder, AModule):
                writes = [line for line in writes if any(each in line for each in holder_names)]
            if any(line.strip() not in old_lines for line in writes):
                return True
        return False

    def _names_of(self, holder: Holder) -> list[str]:
        if isinstance(holder, Receiver):
            return [home.qualname.rpartition(".")[2] for home in class_of(holder).homes]
        return [holder.name.rpartition(".")[2]]
