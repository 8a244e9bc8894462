"""The one object through which a library's objects are asked about."""

import functools

from rewriter.locate.library import Library
from rewriter.locate.objects.callees import Callees
from rewriter.locate.objects.classes.classes import Classes
from rewriter.locate.objects.classes.field_lists import FieldLists
from rewriter.locate.objects.classes.members import Members
from rewriter.locate.objects.code.decoration import Decorations
from rewriter.locate.objects.code.name_scopes import Scopes
from rewriter.locate.objects.inference import Inference
from rewriter.locate.objects.modules.namespaces import Namespaces
from rewriter.locate.objects.presence import UNKNOWN, Presence, Sighting, Supplier
from rewriter.locate.objects.things import AModule, AnInstance, Holder, Thing, class_of
from rewriter.locate.resolver import Resolver
from rewriter.model import Target


class Surface:
    """Answers questions about the objects of one library, and remembers the answers.

    Any method raises `DriftError` if it meets a file that this Python cannot parse.
    """

    def __init__(self, library: Library) -> None:
        self.library = library
        self.resolver = Resolver(library)
        self.scopes = scopes = Scopes(library, self.resolver)
        self.namespaces = Namespaces(scopes)
        self.classes = classes = Classes(scopes)
        self.decorations = decorations = Decorations(scopes)
        field_lists = FieldLists(scopes, classes)
        parts = (scopes, self.namespaces, classes, decorations, field_lists)
        self.inference = Inference(*parts, crosses_packages=True)
        # For this one, a name from another top-level package is just `Foreign`.
        self.local_inference = Inference(*parts, crosses_packages=False)
        self.callees = Callees(scopes, classes, decorations, field_lists, self.inference)
        self._members = Members(scopes, classes)
        self.find = functools.cache(self._find)

    def thing_at(self, target: Target) -> Thing | None:
        """What a target surely names. With an empty `qualname`, that is a module."""
        if target.key is not None or not self.library.has(target.module):
            return None
        found: Thing | None = AModule(target.module)
        for name in filter(None, target.qualname.split(".")):
            found = self.inference.attribute(found, name).only if found else None
        return found

    def holder_at(self, target: Target) -> Holder | None:
        thing = self.thing_at(target)
        return thing if isinstance(thing, Holder) else None

    def _find(self, holder: Holder, name: str) -> Sighting:
        """Whether a module, a class or an instance has an attribute."""
        if isinstance(holder, AModule):
            return self.namespaces.find(holder.name, name)
        sighting = self._members.find(holder, name)
        if sighting.is_missing and isinstance(holder, AnInstance):
            for lender in self._lenders(holder):
                # What a lender's own `__getattr__` hands on is not followed, as it may lead back.
                lent = self._members.find(lender, name)
                if not lent.is_missing:
                    return Sighting(Presence.SUPPLIED, lent.home) if lent.is_there else UNKNOWN
        return sighting

    def may_have(self, holder: Holder, name: str) -> bool:
        """Whether anything suggests that an attribute is there. It opens few files."""
        if isinstance(holder, AModule) and self.namespaces.has_plainly(holder.name, name):
            return True
        return not self.find(holder, name).is_missing

    def lacks(self, holder: Holder, name: str) -> bool:
        """Whether nothing spells an attribute, and all the code that could make it was read."""
        presence = self.find(holder, name).presence
        if presence is Presence.UNSPELLED:
            return all(each.has_source and not each.borrows for each in self.suppliers(holder))
        return presence is Presence.ABSENT

    def suppliers(self, holder: Holder) -> set[Supplier]:
        """What could give a module, a class or an instance any attribute."""
        if isinstance(holder, AModule):
            return self.namespaces.suppliers(holder.name)
        return self._members.suppliers(holder)

    def _lenders(self, instance: AnInstance) -> list[AnInstance]:
        """The objects to which an instance's `__getattr__` turns, where their classes are known."""
        bodies = self.classes.bodies(class_of(instance))
        names = sorted({name for _, body in bodies for name in body.lenders if name})
        lenders = (each for name in names for each in self.inference.attribute(instance, name))
        return [lender for lender in lenders if isinstance(lender, AnInstance)]
