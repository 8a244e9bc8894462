"""Copies of a function that upstream has changed since."""

import pytest

from rewriter.audit.checks.stale_copy import is_copy

BODY = """\
        kept = [price for price in prices if price > self.floor]
        amount = sum(kept) / max(len(kept), 1)
        self.log("adding", len(kept), amount)
        return round(amount, 2)
"""
OLD = f"class Cart:\n    def total(self, prices):\n{BODY}"
NEW = OLD.replace("        return", "        amount += self.fee()\n        return")
COPY = BODY.replace("amount, 2", "amount, 3")


def override(body):
    return f"from lib.core import Cart\nclass Mine(Cart):\n    def total(self, prices):\n{body}"


def patch(body):
    return f"from lib.core import Cart\ndef total(self, prices):\n{body}Cart.total = total"


def stale(found):
    return [said.reason for said in found if said.verdict == "stale-copy"]


@pytest.mark.parametrize("site", [override, patch])
@pytest.mark.parametrize(
    ("body", "new"),
    [
        pytest.param(COPY, OLD.replace("(self, prices):", "(self, prices: list):\n        'Doc.'"), id="only types and docstrings"),
        pytest.param(COPY.replace("        return", "        amount += self.fee()\n        return"), NEW, id="it has the change"),
        pytest.param("        return max(prices)\n", NEW, id="other code"),
        pytest.param("".join(BODY.splitlines(True)[:2]) + "        return amount\n", NEW, id="two shared statements"),
    ],
)  # fmt: skip
def test_what_is_not_stale(findings, site, body, new):
    assert stale(findings(site(body), OLD, new)) == []


def test_an_override_that_calls_the_method_is_no_copy(findings):
    assert findings(override("        super().total(prices)\n" + COPY), OLD, NEW) == []


@pytest.mark.parametrize(("site", "line"), [(override, 3), (patch, 7)])
def test_a_baseline_is_enough(findings, site, line):
    (said,) = findings(site(COPY), OLD, NEW)
    assert (said.line, said.cause) == (line, "the code of lib.core:Cart.total changed")
    assert said.reason == (
        "it is a copy from lib 1, and it lacks upstream's `amount += self.fee()`: see lib/core.py:2"
    )
    assert said.finding.details() == [
        "upstream's change since lib 1:",
        " self.log('adding', len(kept), amount)",
        "+amount += self.fee()",
        " return round(amount, 2)",
    ]


def test_upstream_has_dropped_a_line(findings):
    new = OLD.replace('        self.log("adding", len(kept), amount)\n', "")
    (reason,) = stale(findings(patch(COPY), OLD, new))
    assert "upstream has dropped `self.log('adding', len(kept), amount)`:" in reason


def test_a_copy_that_is_older_than_the_baseline(findings):
    releases = OLD, OLD, NEW, NEW
    assert stale(findings(patch(COPY), *releases)) == []
    (reason,) = stale(findings(patch(COPY), *releases, history=True))
    assert reason.startswith("it is a copy from lib 2,")
    assert findings(override(COPY), *releases, history=True) == []


@pytest.mark.parametrize(("body", "expected"), [(COPY, True), ("        return 0\n", False)])
def test_a_copy_stays_one_when_its_original_is_gone(findings, body, expected):
    (said,) = findings(patch(body), OLD, "class Cart: ...")
    assert is_copy(said.site, said.context) is expected
