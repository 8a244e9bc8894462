"""A user's transforms, one of each kind of edit. The files beside this were written for them."""

import libcst

from rewriter import Transform, add_parameter, delete, insert_after, insert_before, replace, wrap

RELEASES = "transformers>=5.21,<5.24"
LOOP = "transformers.trainer:Trainer.evaluation_loop"


class Quiet(libcst.CSTTransformer):
    def leave_Name(self, original_node, updated_node):
        return libcst.Name("debug") if updated_node.value == "info" else updated_node


def timed(original, *args, **kwargs):
    return original(*args, **kwargs)


EDITS = {
    "replace": replace("all_losses.mean()", "fmean(all_losses)", imports="from statistics import fmean"),
    "insert-before": insert_before("return $_", r"""print('''é''', "\\", "\t")"""),
    "insert-after": insert_after("args = self.args", "seen(args)", bind={"seen": print}),
    "delete": delete("logger.info($$$_)", count="all"),
    "add-parameter": add_parameter("scale: float = 1.0"),
    "wrap": wrap(timed),
    "transformer": Quiet(),
}  # fmt: skip
TRANSFORMS = [Transform(name, target=LOOP, edits=[edit]) for name, edit in EDITS.items()]
