"""The works and the sides of the race, by the names that `models.py` takes."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Work:
    title: str
    #: The method of `Works` that makes the step, and its arguments.
    method: str
    arguments: dict[str, Any] = field(default_factory=dict)

    @property
    def calls(self) -> int:
        """How often one step does the work."""
        return self.arguments.get("calls", 1)


def _attention(title: str, queries: list[int], keys: list[int], **more: Any) -> Work:
    # One call is so short that the wait after it would weigh in its time.
    return Work(title, "attention", {"queries": queries, "keys": keys, "calls": 10, **more})


_BERT = [16, 512, 12, 64], [16, 512, 12, 64]
_LLAMA = [2, 2048, 32, 64], [2, 2048, 4, 64]

GROUPS = {
    "models": {
        "resnet": Work("ResNet-50 training, f16, channels last", "resnet"),
        "efficientnet": Work("EfficientNet training, bf16", "efficientnet"),
        "bert": Work("BERT training, f16", "bert"),
        "gpt2": Work("GPT-2 training, bf16", "gpt2"),
        "prompt": Work("Llama, a prompt of 2,048, bf16", "prompt"),
        "generate": Work("Llama, `generate`, bf16", "generate"),
    },
    "attention": {
        "padded": _attention("512 tokens, padded", *_BERT, mask="padding"),
        "causal": _attention("2,048 tokens, causal", *_LLAMA, mask="causal"),
        "deep": _attention("4,096 tokens, causal, depth 128", [1, 4096, 32, 128], [1, 4096, 8, 128], mask="causal"),
        "padded-backward": _attention("512 tokens, padded, with gradients", *_BERT, mask="padding", backward=True),
        "causal-backward": _attention("2,048 tokens, causal, with gradients", *_LLAMA, mask="causal", backward=True),
        "one-query": _attention("one query, 8,192 keys", [4, 1, 32, 128], [4, 8192, 8, 128]),
    },
}
WORKS = {name: work for group in GROUPS.values() for name, work in group.items()}

#: Each side's title, and its back end for `torch.compile`. The first one that runs is the others' reference.
SIDES = {
    "torch-eager": ("PyTorch eager", None),
    "torch-compiled": ("PyTorch compiled", "inductor"),
    "eager": ("tilewright eager", None),
    "compiled": ("tilewright compiled", "tilewright"),
}
