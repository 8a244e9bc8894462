"""Peak memory and time of a training step, with `lm-low-memory` or `preference-low-memory`.

On the CPU a tiny model trains under each trainer, beside stock. Then a head and its loss run by
themselves, beside stock and torch's `linear_cross_entropy`. With `--device cuda`, a model of 0.5B
parameters trains under `Trainer`, beside stock and Liger, and the head runs alone, both in this
interpreter. Each figure comes from a fresh process. The exit status is 1 if a target is missed.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass
from typing import Any

import environments
import head_meter
import step_meter


@dataclass(frozen=True)
class Case:
    environment: str
    transform: str = "lm-low-memory"


CASES = {
    "Trainer": Case("newest"),
    "image-text": Case("newest"),
    "seq2seq": Case("newest"),
    "smoothing": Case("newest"),
    "SFT": Case("trl-1-3"),
    "ORPO": Case("newest", "preference-low-memory"),
    "CPO": Case("newest", "preference-low-memory"),
    "KTO": Case("trl-1-14", "preference-low-memory"),
    "DPO": Case("trl-1-14", "preference-low-memory"),
}
MOST_MEMORY = 0.10  # Of stock's.
MOST_OF_TORCHS_TIME = 0.8
MOST_BYTES = 10  # For each logit in bf16, beside those of the three products.
CPU_VOCABULARY, CPU_TOKENS, PROMPT_TOKENS = 65_536, 2048, 16
IMAGE_TOKEN, IMAGE_SIZE, PATCH_SIZE = 1, 32, 8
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
    if method in head_meter.SHAPES:
        return head_meter.measure(what, variant, method, device)
    from rewriter import schedule

    if variant == "ours":
        schedule(CASES[method].transform)
    meter = step_meter.meter(device, what)
    with tempfile.TemporaryDirectory() as folder:
        if device == "cuda":
            trainer = large_trainer(folder, variant)
        else:
            trainer = tiny_trainer(folder, method, tokens, steps=2 if what == "memory" else 4)
        trainer.add_callback(meter)
        return {"loss": trainer.train().training_loss} | meter.figures()


def tiny_trainer(folder: str, method: str, tokens: int, steps: int) -> Any:
    """A step has two rows of half the tokens, or two pairs of a quarter."""
    import datasets

    import dpo_training

    policy, reference = (dpo_training.model(seed, CPU_VOCABULARY) for seed in (0, 1))
    rows = random_rows(2 * steps, tokens // 2, CPU_VOCABULARY)
    settings = {"max_steps": steps, "bf16": True}
    if method == "Trainer":
        return plain_trainer(folder, policy, rows, **settings)
    if method == "smoothing":
        return plain_trainer(folder, policy, rows, label_smoothing_factor=0.1, **settings)
    if method == "image-text":
        return plain_trainer(folder, llava(policy.config), with_images(rows), **settings)
    if method == "seq2seq":
        short_inputs = [row | {"input_ids": row["input_ids"][:PROMPT_TOKENS]} for row in rows]
        return plain_trainer(folder, bart(), short_inputs, **settings)
    if method == "SFT":
        data = datasets.Dataset.from_list([{"input_ids": row["input_ids"]} for row in rows])
    else:
        length = tokens // (2 if method == "KTO" else 4) - PROMPT_TOKENS - 1
        data = dpo_training.pairs(2 * steps, [PROMPT_TOKENS], [length])
    options = {"max_steps": steps}
    return dpo_training.trainer(folder, policy, reference, data, options=options, method=method)


def llava(text_config: Any) -> Any:
    import transformers

    vision_config = transformers.CLIPVisionConfig(
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        image_size=IMAGE_SIZE,
        patch_size=PATCH_SIZE,
    )
    config = transformers.LlavaConfig(
        vision_config=vision_config, text_config=text_config, image_token_index=IMAGE_TOKEN
    )
    return transformers.LlavaForConditionalGeneration(config)


def with_images(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each row starts with the tokens that stand for its image's patches."""
    import torch

    patches = (IMAGE_SIZE // PATCH_SIZE) ** 2
    return [
        {
            "input_ids": [IMAGE_TOKEN] * patches + row["input_ids"][patches:],
            "labels": [-100] * patches + row["labels"][patches:],
            "pixel_values": torch.rand(3, IMAGE_SIZE, IMAGE_SIZE),
        }
        for row in rows
    ]


def bart() -> Any:
    import transformers

    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 64}
    settings = {
        f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()
    }
    config = transformers.BartConfig(vocab_size=CPU_VOCABULARY, d_model=32, **settings)
    return transformers.BartForConditionalGeneration(config)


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
    python = environments.ensure(CASES[method].environment)

    def ratio(what: str, key: str, tokens: int) -> float:
        stock, ours = (
            step_meter.in_fresh_process(python, __file__, what, variant, method, tokens, "cpu")
            for variant in ("stock", "ours")
        )
        gap = abs(ours["loss"] - stock["loss"])
        print(
            f"{method:11}{tokens:5} tokens  {stock[key]:8.2f} -> {ours[key]:7.2f} {key:8}"
            f"({ours[key] / stock[key]:.3f})  loss differs by {gap:.0e}",
            flush=True,
        )
        return float(ours[key] / stock[key])

    memory = ratio("memory", "MiB", CPU_TOKENS)
    time = ratio("time", "seconds", CPU_TOKENS)
    saves_more_of_more = method != "Trainer" or ratio("memory", "MiB", 4 * CPU_TOKENS) <= memory
    return memory <= MOST_MEMORY and time <= 1 and saves_more_of_more


def head_alone(shape: str, device: str) -> bool:
    """A head and its loss in bf16, beside stock and torch's `linear_cross_entropy`."""

    def figures(what: str, variant: str) -> Any:
        return step_meter.in_fresh_process(
            sys.executable, __file__, what, variant, shape, 0, device
        )

    print(f"{shape}: {head_meter.SHAPES[shape]}")
    found = {}
    for variant in head_meter.VARIANTS:
        row = found[variant] = figures("time", variant) | figures("memory", variant)
        line = f"  {variant:6}{row['MiB']:7.0f} MiB {row['seconds']:7.3f} s  loss {row['loss']:.4f}"
        if "other_bytes" in row:
            line += (
                f"  bytes a logit: {row['other_bytes']:.1f}, and in products "
                f"{row['product_bytes']:.1f}, and of weights {row['weight_bytes']:.1f}"
            )
        print(line, flush=True)
    time = found["ours"]["seconds"] / found["torch"]["seconds"]
    print(f"  time against torch's: {time:.2f}")
    is_fast = time <= MOST_OF_TORCHS_TIME or device != "cpu"  # The target is for the CPU.
    return bool(is_fast and found["ours"]["other_bytes"] <= MOST_BYTES)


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
    targets = ("MiB", "liger", 1.0), ("seconds", "liger", 1.05), ("seconds", "stock", 1.05)
    ratios = [(found["ours"][key] / found[other][key], most) for key, other, most in targets]
    for (key, other, most), (ratio, _) in zip(targets, ratios, strict=True):
        print(f"{key} against {other}: {ratio:.3f} (at most {most})")
    moves_few_bytes = head_alone("real-head", "cuda")
    return moves_few_bytes and all(ratio <= most for ratio, most in ratios)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    names = [*CASES, *head_meter.SHAPES]
    parser.add_argument("--cases", "--trainers", nargs="+", choices=names, default=names)
    parser.add_argument("--measure", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(measure(*options.measure)))
        return 0
    if options.device == "cuda":
        return int(not on_cuda())
    environments.enter("newest")
    missed = []
    for name in options.cases:
        is_met = on_cpu(name) if name in CASES else head_alone(name, "cpu")
        if not is_met:
            missed.append(name)
    print(f"Missed: {', '.join(missed)}" if missed else "All targets are met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
