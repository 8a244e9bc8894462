"""A project's sites, by what the mends know of them. Get it by `context.shared(SiteIndex)`."""

import ast
from collections import defaultdict

from rewriter.audit.checks.context import Context
from rewriter.audit.reading.paths import Path
from rewriter.audit.reading.places import Place
from rewriter.audit.sites.site import Call, Override, Patch, Use, functions_of


class SiteIndex:
    def __init__(self, context: Context) -> None:
        self.at: dict[Place, list[Patch | Use]] = defaultdict(list)
        self.patches_of: dict[Path, dict[str, list[Patch]]] = {}  # And then by file.
        # By the place of one of the project's functions: a site for each path that it is put at.
        self.installing: dict[Place, list[Patch | Override]] = defaultdict(list)
        seen: set[tuple[Place, Path]] = set()
        # For each file and path, the first call that has keywords.
        self.keyword_calls: dict[tuple[str, Path], Call] = {}
        self.broken_uses = {judgement.site for judgement in context.broken_uses}
        for site in [*context.sites.patches, *context.sites.uses]:
            assert isinstance(site, Patch | Use)
            self.at[site.place].append(site)
            if isinstance(site, Call) and site.arguments.keywords:
                self.keyword_calls.setdefault((site.place.file, site.path), site)
            if isinstance(site, Patch):
                self.patches_of.setdefault(site.path, {}).setdefault(site.place.file, []).append(
                    site
                )
            if isinstance(site, Patch | Override):
                for function in functions_of(site):
                    if (function.place, site.path) not in seen:
                        seen.add((function.place, site.path))
                        self.installing[function.place].append(site)

    def calls(self, file: str, call: ast.Call) -> list[Call]:
        """The sites that a call may be. There are none unless it is known to call a library."""
        keywords = {keyword.arg for keyword in call.keywords if keyword.arg}
        sites = self.at.get(Place(file, call.func.end_lineno or call.lineno), [])
        direct = (site for site in sites if isinstance(site, Call) and not site.is_relayed)
        found = [site for site in direct if set(site.arguments.keywords) == keywords]
        plain = next((n for n, each in enumerate(call.args) if type(each) is ast.Starred), None)
        count = len(call.args) if plain is None else plain
        return [site for site in found if site.arguments.positional == count or plain is not None]
