"""The models and the attention calls that `models.py` races. Weights are random, and made on the CPU from one seed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, scaled_dot_product_attention

Step = Callable[[], Tensor]

#: Token ids are below this in every model, so the tiny ones take them too.
TOKENS = 99
TINY_TRANSFORMER = {"vocab_size": TOKENS, "num_hidden_layers": 1, "hidden_size": 16, "num_attention_heads": 2}
LLAMA = {
    "num_hidden_layers": 8,
    "hidden_size": 2048,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
    "intermediate_size": 5632,
    "vocab_size": 32000,
}


@dataclass
class Works:
    """Each public method makes a step, for one side. Nothing has dropout, so that all sides have the same result."""

    device: str
    #: Of `torch.compile`, or `None` to run eagerly.
    backend: str | None
    tiny: bool

    def _compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return torch.compile(function, backend=self.backend) if self.backend else function

    def _tokens(self, batch: int, length: int) -> Tensor:
        return torch.randint(1, TOKENS, (min(batch, 2), 8) if self.tiny else (batch, length)).to(self.device)

    def _training(self, model: nn.Module, loss_of_batch: Step, dtype: torch.dtype) -> Step:
        optimizer = torch.optim.AdamW(model.train().parameters(), lr=1e-5, fused=True)

        def step() -> Tensor:
            with torch.autocast(self.device, dtype=dtype):
                loss = loss_of_batch()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            return loss.detach()

        return step

    def _classifier(self, model: nn.Module, first_layers: list[nn.Module], dtype: torch.dtype) -> Step:
        """The tiny model is the first layers alone, whose channels stand for classes."""
        if self.tiny:
            model = nn.Sequential(*first_layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())
        batch, size, classes = (2, 16, 16) if self.tiny else (64, 224, 1000)
        images = torch.randn(batch, 3, size, size).to(memory_format=torch.channels_last).to(self.device)
        labels = torch.randint(classes, (batch,)).to(self.device)
        model.to(memory_format=torch.channels_last).to(self.device)
        loss = self._compiled(lambda images, labels: cross_entropy(model(images), labels))
        return self._training(model, lambda: loss(images, labels), dtype)

    def _language_model(self, model: nn.Module, tokens: Tensor, dtype: torch.dtype) -> Step:
        forward = self._compiled(model.to(self.device))
        return self._training(model, lambda: forward(input_ids=tokens, labels=tokens).loss, dtype)

    def _llama(self) -> Any:
        from transformers import AutoModelForCausalLM, LlamaConfig

        sizes = TINY_TRANSFORMER | {"intermediate_size": 32, "num_key_value_heads": 1} if self.tiny else LLAMA
        return AutoModelForCausalLM.from_config(LlamaConfig(**sizes)).eval().to(self.device, torch.bfloat16)

    def resnet(self) -> Step:
        from torchvision.models import resnet50

        model = resnet50()
        stem = [model.conv1, model.bn1, model.relu, model.maxpool]
        return self._classifier(model, [*stem, model.layer1[0]], torch.float16)

    def efficientnet(self) -> Step:
        from torchvision.models import efficientnet_b0

        model = efficientnet_b0(dropout=0.0, stochastic_depth_prob=0.0)
        return self._classifier(model, list(model.features[:2]), torch.bfloat16)

    def bert(self) -> Step:
        from transformers import AutoModelForMaskedLM, BertConfig

        sizes = TINY_TRANSFORMER | {"intermediate_size": 32} if self.tiny else {}
        config = BertConfig(hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0, **sizes)
        return self._language_model(AutoModelForMaskedLM.from_config(config), self._tokens(16, 512), torch.float16)

    def gpt2(self) -> Step:
        from transformers import AutoModelForCausalLM, GPT2Config

        sizes = {"vocab_size": TOKENS, "n_layer": 1, "n_embd": 16, "n_head": 2} if self.tiny else {}
        config = GPT2Config(attn_pdrop=0.0, embd_pdrop=0.0, resid_pdrop=0.0, use_cache=False, **sizes)
        return self._language_model(AutoModelForCausalLM.from_config(config), self._tokens(4, 1024), torch.bfloat16)

    def prompt(self) -> Step:
        forward, tokens = self._compiled(self._llama()), self._tokens(1, 2048)

        def step() -> Tensor:
            with torch.no_grad():
                return forward(input_ids=tokens, logits_to_keep=1, use_cache=False).logits

        return step

    def generate(self) -> Step:
        from transformers import CompileConfig

        model, tokens, length = self._llama(), self._tokens(1, 128), 3 if self.tiny else 32
        settings: dict[str, Any] = {"do_sample": False, "min_new_tokens": length, "max_new_tokens": length}
        if self.backend:
            # That mode is CUDA graphs, which only Inductor has.
            mode = {"inductor": "reduce-overhead"}.get(self.backend)
            settings["compile_config"] = CompileConfig(backend=self.backend, mode=mode)
            settings["compile_config"]._compile_all_devices = True
            settings["cache_implementation"] = "static"

        def step() -> Tensor:
            # Later logits follow from the tokens chosen, which rounding can change.
            return model.generate(tokens, return_dict_in_generate=True, output_logits=True, **settings).logits[0]

        return step

    def attention(
        self, queries: list[int], keys: list[int], calls: int, mask: str | None = None, backward: bool = False
    ) -> Step:
        """Sizes are batch, length, heads and depth, which is the order in memory that a model's projections leave."""

        def operand(sizes: list[int]) -> Tensor:
            sizes = [min(sizes[0], 2), min(sizes[1], 8), sizes[2] // 4, 16] if self.tiny else sizes
            return torch.randn(sizes).bfloat16().to(self.device).transpose(1, 2)

        q, k, v = (operand(sizes).requires_grad_(backward) for sizes in (queries, keys, keys))
        output_grad = operand(queries)
        settings: dict[str, Any] = {"is_causal": mask == "causal", "enable_gqa": q.shape[1] != k.shape[1]}
        if mask == "padding":
            batch, _, length, _ = k.shape
            kept = torch.randint(length // 2, length, (batch,))
            settings["attn_mask"] = (torch.arange(length) < kept.view(batch, 1, 1, 1)).to(self.device)
        attend = self._compiled(lambda q, k, v: scaled_dot_product_attention(q, k, v, **settings))

        def call() -> Tensor:
            output = attend(q, k, v)
            return torch.autograd.grad(output, (q, k, v), output_grad)[1] if backward else output

        def step() -> Tensor:
            for _ in range(calls - 1):
                call()
            return call()[0, 0]

        return step
