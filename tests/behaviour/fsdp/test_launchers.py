"""`rewriter run` in front of real launchers, with scripts that know nothing of it."""

import os

import fsdp_launch
from fsdp_launch import finish, free_port, start, torchrun

RUN = ["rewriter", "run", "fsdp-delay-optimizer", "--"]
WORKERS = """
import inspect, sys, torch

def is_rewritten():
    from transformers.trainer import Trainer
    return "xla_enabled or self.is_fsdp_enabled\\n" in inspect.getsource(Trainer._inner_training_loop)

class Rows(torch.utils.data.IterableDataset):
    def __iter__(self):
        yield is_rewritten()

if __name__ == "__main__":
    # Each worker is the first in its process to import transformers.
    loaders = [torch.utils.data.DataLoader(Rows(), num_workers=1, multiprocessing_context=method)
               for method in ("fork", "spawn")]
    print("seen:", [bool(row) for loader in loaders for row in loader], is_rewritten())
"""


def assert_repaired(run):
    assert run["wrapper"] == "FullyShardedDataParallel"
    assert run["held"] == run["live"] > 0
    assert run["losses"][-1] < run["losses"][0] - 0.5
    assert run["checkpoint"] == "saved"
    assert run["resumed_weights_equal"]


def test_one_node_of_two_ranks(tmp_path):
    assert_repaired(fsdp_launch.train(tmp_path, "--resume", launcher=RUN))


def test_two_nodes_with_separate_caches(tmp_path):
    port, caches = free_port(), [tmp_path / f"cache{node}" for node in range(2)]
    nodes = [
        start(
            [*RUN, *torchrun(port, 1, 2, node), fsdp_launch.SCRIPT, tmp_path, "--resume"],
            env=os.environ | {"REWRITER_CACHE_DIR": str(cache)},
        )
        for node, cache in enumerate(caches)
    ]
    for status, output in list(map(finish, nodes)):
        assert status == 0, output
    assert_repaired(fsdp_launch.observed(tmp_path))
    assert all(list(cache.rglob("trainer.py")) for cache in caches)


def test_accelerate_launch_and_dataloader_workers(tmp_path):
    (tmp_path / "job.py").write_text(WORKERS)
    launch = ["accelerate", "launch", "--cpu", "--num_processes=1", tmp_path / "job.py"]
    status, output = finish(start([*RUN, *launch]))
    assert status == 0, output
    assert "seen: [True, True] True" in output
