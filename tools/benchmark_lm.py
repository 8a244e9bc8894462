"""Peak memory and time of a training step, with `lm-low-memory` or `preference-low-memory`.

On the CPU a tiny model trains under each trainer, beside stock. With `--device cuda`, a model of
0.5B parameters trains under `Trainer`, beside stock and Liger, in this interpreter. Each figure
comes from a fresh process. The exit status is 1 if a target is missed.
"""

import argparse
import json
import sys
import tempfile
from typing import Any

import environments
import step_meter

# Each trainer's environment, and the most that it may take of stock's memory.
TRAINERS = {
    "Trainer": ("newest", 0.25),
    "SFT": ("trl-1-3", 0.25),
    "ORPO": ("newest", 0.40),
    "CPO": ("newest", 0.40),
    "KTO": ("trl-1-13", 0.40),
}
CPU_VOCABULARY, CPU_TOKENS, PROMPT_TOKENS = 65_536, 2048, 16
GPU_ROWS, GPU_LENGTH, GPU_STEPS = 4, 2048, 12
GPU_MODEL = {  # The shape of Qwen2.5-0.5B.
    "vocab_size": 152_000,
    "hidden_size": 896,
    "intermediate_size": 4864,
    "num_hidden_layers": 24,
    "num_attention_heads": 14,
    "num_key_value_heads": 2,
    "tie_word_embeddings": True,
}


def measure(what: str, variant: str, method: str, tokens: int, device: str) -> dict[str, Any]:
    sys.path.append(str(environments.ROOT / "tests/support"))
    from rewriter import schedule

    if variant == "ours":
        schedule("lm-low-memory" if method in ("Trainer", "SFT") else "preference-low-memory")
    meter = step_meter.meter(device, what)
    with tempfile.TemporaryDirectory() as folder:
        if device == "cuda":
            trainer = large_trainer(folder, variant)
        else:
            trainer = tiny_trainer(folder, method, tokens, steps=1 if what == "memory" else 4)
        trainer.add_callback(meter)
        return {"loss": trainer.train().training_loss} | meter.figures()


def tiny_trainer(folder: str, method: str, tokens: int, steps: int) -> Any:
    """A step has two rows of half the tokens, or two pairs of a quarter."""
    import datasets

    import dpo_training

    policy, reference = (dpo_training.model(seed, CPU_VOCABULARY) for seed in (0, 1))
    if method in ("Trainer", "SFT"):
        rows = random_rows(2 * steps, tokens // 2, CPU_VOCABULARY)
        if method == "Trainer":
            return plain_trainer(folder, policy, rows, max_steps=steps, bf16=True)
        data = datasets.Dataset.from_list([{"input_ids": row["input_ids"]} for row in rows])
    else:
        length = tokens // (2 if method == "KTO" else 4) - PROMPT_TOKENS - 1
        data = dpo_training.pairs(2 * steps, [PROMPT_TOKENS], [length])
    options = {"max_steps": steps}
    return dpo_training.trainer(folder, policy, reference, data, options=options, method=method)


def large_trainer(folder: str, variant: str, **options: Any) -> Any:
    import torch
    import transformers

    if variant == "liger":
        from liger_kernel.transformers import apply_liger_kernel_to_qwen2

        others = dict.fromkeys(["rope", "cross_entropy", "rms_norm", "swiglu"], False)
        apply_liger_kernel_to_qwen2(fused_linear_cross_entropy=True, **others)
    torch.manual_seed(0)
    model = transformers.Qwen2ForCausalLM(transformers.Qwen2Config(**GPU_MODEL)).bfloat16()
    rows = random_rows(GPU_ROWS * GPU_STEPS, GPU_LENGTH, GPU_MODEL["vocab_size"])
    settings = {"use_cpu": False, "bf16": True, "gradient_checkpointing": True}
    settings |= {"max_steps": GPU_STEPS, "per_device_train_batch_size": GPU_ROWS}
    return plain_trainer(folder, model, rows, **settings | options)


def plain_trainer(folder: str, model: Any, rows: list[Any], **options: Any) -> Any:
    import lm_training

    arguments = {"train_dataset": rows, "eval_dataset": None}
    return lm_training.trainer(folder, lambda: model, arguments, learning_rate=1e-5, **options)


def random_rows(count: int, length: int, vocabulary: int) -> list[dict[str, list[int]]]:
    """Every label counts, which is the least saving of time."""
    import torch

    made = torch.randint(2, vocabulary, (count, length), generator=torch.Generator().manual_seed(0))
    return [{"input_ids": row, "labels": row} for row in made.tolist()]


def on_cpu(method: str) -> bool:
    environment, most = TRAINERS[method]
    python = environments.ensure(environment)

    def ratio(what: str, key: str, tokens: int) -> float:
        stock, ours = (
            step_meter.in_fresh_process(python, __file__, what, variant, method, tokens, "cpu")
            for variant in ("stock", "ours")
        )
        gap = abs(ours["loss"] - stock["loss"])
        print(
            f"{method:8}{tokens:5} tokens  {stock[key]:8.2f} -> {ours[key]:7.2f} {key:8}"
            f"({ours[key] / stock[key]:.3f})  loss differs by {gap:.0e}",
            flush=True,
        )
        return float(ours[key] / stock[key])

    memory, time = ratio("memory", "MiB", CPU_TOKENS), ratio("time", "seconds", CPU_TOKENS)
    if method != "Trainer":
        return memory <= most
    return ratio("memory", "MiB", 4 * CPU_TOKENS) <= memory <= most and time <= 1


def on_cuda() -> bool:
    import torch

    if not torch.cuda.is_available():
        sys.exit("This interpreter's torch has no CUDA device.")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    found = {}
    for variant in ("stock", "liger", "ours"):
        case = "both", variant, "Trainer", GPU_ROWS * GPU_LENGTH, "cuda"
        row = found[variant] = step_meter.in_fresh_process(sys.executable, __file__, *case)
        print(f"{variant:6}{row['MiB']:8.0f} MiB {row['seconds']:7.3f} s  loss {row['loss']:.4f}")
    targets = ("MiB", "liger", 1.05), ("seconds", "liger", 1.0), ("seconds", "stock", 1.05)
    ratios = [(found["ours"][key] / found[other][key], most) for key, other, most in targets]
    for (key, other, most), (ratio, _) in zip(targets, ratios, strict=True):
        print(f"{key} against {other}: {ratio:.3f} (at most {most})")
    return all(ratio <= most for ratio, most in ratios)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--trainers", nargs="+", choices=TRAINERS, default=list(TRAINERS))
    parser.add_argument("--measure", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(measure(*options.measure)))
        return 0
    if options.device == "cuda":
        return int(not on_cuda())
    environments.enter("newest")
    missed = [method for method in options.trainers if not on_cpu(method)]
    print(f"Missed: {', '.join(missed)}" if missed else "All targets are met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
