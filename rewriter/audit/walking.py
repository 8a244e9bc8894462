"""Goes through lowered statements, and runs none. Each branch is followed under its condition."""

from rewriter.audit import conditions as c
from rewriter.audit import values as v
from rewriter.audit.conditions import Condition
from rewriter.audit.idioms import Call
from rewriter.audit.lowering import OTHER, Code, Node
from rewriter.audit.machine import Frame, Machine, Names
from rewriter.audit.values import UNKNOWN, Function, Ref, Scope, just, place_of


class Walker(Machine):
    def block(self, statements: list[Node]) -> Condition:
        """When it runs to its end."""
        reached = []
        with self.guarded(c.TRUE):
            for kind, *operands, first, last in statements:
                if not self.frame.is_text:
                    self.frame.lines = first, last
                goes_on = getattr(self, f"_{kind}")(*operands) or c.TRUE
                if goes_on == c.FALSE:
                    return c.FALSE
                self.guard(goes_on)
                reached += [goes_on] * (goes_on != c.MAYBE)
        return c.all_of(reached)

    def _branch(self, names: Names, when: Condition, body: list[Node]) -> tuple[Names, Condition]:
        self.frame.scope.names = dict(names)
        with self.guarded(when):
            ends = c.FALSE if when == c.FALSE else self.block(body)
        return self.frame.scope.names, ends

    def _merge(self, branches: list[tuple[Names, Condition, Condition]]) -> Condition:
        """Each has its names at its end, when it is taken, and when it then reaches its end."""
        going = [(names, when) for names, when, ends in branches if ends != c.FALSE]
        merged = dict(going[0][0] if going else branches[0][0])
        for name in {
            name for names, _ in going[1:] for name in names if names[name] is not merged.get(name)
        }:
            merged[name] = v.union(v.under(n[name], when) for n, when in going if name in n)
        self.frame.scope.names = merged
        if all(ends == c.TRUE or when == c.FALSE for _, when, ends in branches):
            return c.TRUE
        return c.any_of(c.all_of([when, ends]) for _, when, ends in branches)

    def _narrowed(self, test: Node, is_true: bool) -> Names:
        """The names whose class an `isinstance` has shown."""
        match test:
            case ("not", inner):
                return self._narrowed(inner, not is_true)
            case ("join", is_and, parts) if is_and == is_true or len(parts) == 1:
                return {
                    k: each for part in parts for k, each in self._narrowed(part, is_true).items()
                }
            case ("call", ("name", "isinstance"), [("name", name), kinds], _) if is_true:
                is_open = all(
                    type(a) is v.Unknown or v.INSTANCE in getattr(a, "path", ())
                    for a, _ in self.look_up(name)
                )
                return (
                    {name: found} if is_open and (found := self.instances(kinds)) != UNKNOWN else {}
                )
        return {}

    def _do(self, node: Node) -> None:
        self.evaluate(node)

    def _assign(self, targets: list[Node], node: Node) -> None:
        value = self.evaluate(node)
        for target in targets:
            self.bind(target, value, node)

    def _import(self, dotted: str, alias: str | None) -> None:
        source, top = self.frame.scope.source, dotted.partition(".")[0]
        self.read(value := self.modules.named(dotted, source), "ImportError")
        first = self.modules.named(top, source)
        # A namespace package that the project shares with others.
        is_shared = bool(v.only(value, v.Module)) and not v.only(first, v.Module)
        self.set_name(alias or top, value if alias else just(v.Module(top)) if is_shared else first)

    def _from(self, module: str, level: int, name: str, alias: str | None) -> None:
        source = self.frame.scope.source
        home = (
            self.modules.relative(module, level, source)
            if level
            else self.modules.named(module, source)
        )
        if not level and v.only(self.modules.named(f"{module}.{name}", source), v.Module):
            home = just(v.Module(module)) if v.only(home, Ref) else home
        own = v.only(home, v.Module)
        if own and source.is_package and len(self.run.frames) == 1:
            guard = c.all_of(condition for condition, _ in self.run.guards)
            for imported in (own[0].name, f"{own[0].name}.{name}"):
                self.entrances.setdefault(imported, []).append(guard)
        if name == "*":
            self.frame.scope.stars += (each.name for each in own)
            self.frame.scope.foreign_stars += v.only(home, Ref)
        elif own:
            self.set_name(alias or name, just(v.Module(own[0].name, name)))
        else:
            self.read(value := self.evaluate.attribute(home, name), "ImportError")
            self.set_name(alias or name, value)

    def _def(self, fields: Node, decorators: list[Node]) -> None:
        code, scope = Code(*fields), self.frame.scope
        is_method = self.frame.code.name == "<class>"
        value = just(
            function := Function(code, scope.outer if is_method and scope.outer else scope)
        )
        for decorator in reversed(decorators):
            scope.names["<decorated>"] = value
            result = Call(self, decorator, [("name", "<decorated>")], []).result()
            value = result if v.only(result, Function) else value
        self.set_name(code.name, value)
        style = next((each.style for each in v.only(value, Function)), "")
        owner = v.only(self.frame.given[0], v.Class)[0] if is_method else None
        entry, place = (Function(code, function.scope, style), owner), place_of(scope, code)
        self.others.setdefault(place, entry)
        if place not in self.begun and self.may_patch(code):
            self.waiting.setdefault(place, entry)

    def _class(self, name: str, bases: list[Node], body: list[Node]) -> None:
        outer = self.frame
        scope = Scope(outer.scope.source, outer.scope)
        made = just(kind := v.Class.derived_from(name, map(self.evaluate, bases)))
        self.run.frames.append(Frame(scope, outer.code._replace(name="<class>"), [made]))
        try:
            self.block(body)
        finally:
            self.run.frames.pop()
        kind.names.update(scope.names)
        self.set_name(name, made)

    def _if(self, test: Node, body: list[Node], orelse: list[Node]) -> Condition:
        is_typing = test[0] in ("name", "attr") and test[-1] == "TYPE_CHECKING"
        holds = c.MAYBE if is_typing else v.truth(self.evaluate(test))
        if is_typing:  # It never runs, but a lazy package says there what its names are.
            body = [each for each in body if each[0] in ("import", "from")]
        names, branches = self.frame.scope.names, []
        narrowed = [self._narrowed(test, is_true) for is_true in (True, False)]
        for when, block, known in zip(
            (holds, c.negated(holds)), (body, orelse), narrowed, strict=True
        ):
            after, ends = self._branch(names | known, when, block)
            branches.append((after, when, ends))
        return self._merge(branches)

    def _for(self, target: Node, source: Node, body: list[Node], orelse: list[Node]) -> None:
        frame, given = self.frame, self.evaluate(source)
        outer, items = frame.left, self.evaluate.items(given)
        for item in items or [v.derived([given])]:
            frame.left, before = [], frame.scope.names
            frame.scope.names = dict(before)
            self.bind(target, item, OTHER)
            with self.guarded(c.any_of(when for _, when in item)):
                ends = self.block(body)
            others = [*frame.left, *[before] * (not items or ends == c.FALSE)]
            self._merge(
                [(frame.scope.names, c.MAYBE, ends), *((n, c.MAYBE, c.TRUE) for n in others)]
            )
        frame.left = outer
        self._merge(
            [
                (frame.scope.names, c.MAYBE, c.TRUE),
                (*self._branch(frame.scope.names, c.MAYBE, orelse)[:1], c.MAYBE, c.TRUE),
            ]
        )

    def _try(
        self, body: list[Node], handlers: list[Node], orelse: list[Node], final: list[Node]
    ) -> Condition:
        before, needs = self.frame.scope.names, list[Condition]()
        caught = {
            kind
            for kinds, block in handlers
            if block[-1:] == [] or block[-1][0] != "raise"
            for kind in kinds
        }
        self.run.tries.append((caught, needs))
        try:
            after, ends = self._branch(before, c.TRUE, body)
        finally:
            self.run.tries.pop()
        succeeds = c.all_of(needs)
        after, more = self._branch(after, c.all_of([succeeds, ends]), orelse)
        branches = [(after, succeeds, c.all_of([ends, more]))]
        for _, block in handlers:
            fails = c.negated(succeeds)
            names, ends = self._branch(before, fails if needs else c.MAYBE, block)
            # Without a name that may be gone, what the handler assigns is only a fallback.
            branches.append((names, fails, ends if needs else c.FALSE))
        return c.all_of([self._merge(branches), self.block(final)])

    def _return(self, node: Node) -> Condition:
        depth = len(self.run.frames)
        own = [condition for condition, at in self.run.guards if at == depth]
        value = self.evaluate(node)
        own += (need for _, needs in self.run.tries[-1:] for need in needs)
        self.frame.results.append(v.under(value, c.all_of(own)))
        return c.FALSE

    def _raise(self) -> Condition:
        return c.FALSE

    def _leave(self) -> Condition:
        self.frame.left.append(self.frame.scope.names)
        return c.FALSE

    def _global(self, names: list[str]) -> None:
        self.frame.shared.update(names)
