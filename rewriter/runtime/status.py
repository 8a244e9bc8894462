"""What is in force in this process."""

from rewriter.model import Outcome, Result
from rewriter.planning.stack import Subject
from rewriter.runtime.install import registry


def installed() -> list[Result]:
    """In the order in which it came."""
    found: list[tuple[int, object, Result]] = []
    for live, record in registry.installed():
        subject, target = Subject(record.function), str(record.function.target)
        for index, layer in enumerate(record.layers):
            change, step = layer.change, layer.step
            revision = subject.revision(record.layers[:index], (layer,))
            outcome = Outcome.APPLIED if step.build else Outcome.NOT_NEEDED
            said = outcome, step.reason, step.notes, revision
            # A reloaded module's function takes the place of the one that it has left behind.
            key = (live if "<locals>" in target else target, change.part.edits)
            found.append((change.number, key, Result(change.transform.name, target, *said)))
    return list({key: result for _, key, result in sorted(found, key=lambda row: row[0])}.values())
