"""Transformers and PEFT, through their usual entry points."""

import copy
import re
from pathlib import Path

import peft
import pytest
import torch
import transformers
from torch.testing import assert_close

import tilewright.torch  # noqa: F401

DEVICE = "tilewright"
TOKENS = torch.arange(24).view(4, 6) * 7 % 16
interpreter = pytest.mark.interpreter


def gpt2(dropout=0.0):
    torch.manual_seed(0)
    modes = {"resid_pdrop": dropout, "embd_pdrop": 0, "attn_pdrop": 0, "bos_token_id": 0, "eos_token_id": 0}
    return transformers.GPT2LMHeadModel(
        transformers.GPT2Config(vocab_size=16, n_positions=8, n_embd=8, n_layer=1, n_head=2, **modes)
    )


def losses(trainer):
    return torch.tensor([entry["loss"] for entry in trainer.state.log_history if "loss" in entry])


def train(model, folder, checkpoint=None, **options):
    device = model.device.type
    steps = {"max_steps": 4, "logging_steps": 1, "save_steps": 2, "per_device_train_batch_size": 2}
    args = transformers.TrainingArguments(str(folder), learning_rate=0.03, **steps, **options)
    trainer = transformers.Trainer(model, args, train_dataset=[{"input_ids": row, "labels": row} for row in TOKENS])
    trainer.train(checkpoint)
    assert model.device.type == device
    return losses(trainer)


def assert_follows(ours, theirs):
    assert (ours - theirs).abs().max() <= 0.02 * (theirs.max() - theirs.min())


@interpreter
@pytest.mark.parametrize("options", [{}, {"fp16": True}, {"gradient_checkpointing": True}], ids=str)
def test_the_trainer_trains_a_model_where_it_is(options, tmp_path):
    dtypes, model = set(), gpt2().to(DEVICE)
    model.lm_head.register_forward_hook(lambda module, inputs, output: dtypes.add(output.dtype))
    assert_follows(train(model, tmp_path, **options), train(gpt2(), tmp_path))
    assert dtypes == {torch.float16 if "fp16" in options else torch.float32}


@interpreter
def test_training_resumes_with_the_same_dropout(tmp_path):
    whole = train(gpt2(0.3).to(DEVICE), tmp_path / "whole")
    assert_close(train(gpt2(0.3).to(DEVICE), tmp_path / "resumed", str(tmp_path / "whole/checkpoint-2")), whole)


@interpreter
def test_a_model_and_its_adapter_are_trained_saved_and_loaded(tmp_path):
    gpt2().save_pretrained(tmp_path / "base")
    load = transformers.AutoModelForCausalLM.from_pretrained
    config = peft.LoraConfig(r=2, target_modules=["c_attn"], fan_in_fan_out=True)
    tuned = peft.get_peft_model(load(tmp_path / "base", device_map=DEVICE), config)
    assert {weight.device.type for weight in tuned.parameters()} == {DEVICE}
    on_cpu = copy.deepcopy(tuned).cpu()
    assert_follows(train(tuned, tmp_path), train(on_cpu, tmp_path))
    tuned.save_pretrained(tmp_path / "adapter")
    loaded = peft.PeftModel.from_pretrained(load(tmp_path / "base").to(DEVICE), tmp_path / "adapter")
    assert_close(loaded(TOKENS.to(DEVICE)).logits.cpu(), on_cpu.eval()(TOKENS).logits, rtol=1e-3, atol=1e-4)


@pytest.mark.hub
def test_the_manuals_fine_tuning_follows_the_cpus_losses(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/torch.md").read_text()
    example = re.search("## Hugging Face.*?```python\n(.*?)```", manual, re.DOTALL)[1]
    monkeypatch.chdir(tmp_path)

    def run(device):
        names = {}
        exec(example.replace(f'"{DEVICE}"', f'"{device}"'), names)
        assert names["model"].device.type == device
        return losses(names["trainer"])

    assert_follows(run(DEVICE), run("cpu"))


@interpreter
def test_the_manuals_lines_give_bf16_and_accelerate_the_device(tmp_path, monkeypatch):
    def loss(device, **options):
        args = transformers.TrainingArguments(str(tmp_path), max_steps=1, **options)
        data = [{"input_ids": TOKENS[0], "labels": TOKENS[0]}]
        trainer = transformers.Trainer(model_init=lambda: gpt2(), args=args, train_dataset=data)
        assert trainer.model.device.type == trainer.accelerator.device.type == device
        return trainer.train().training_loss

    expected = loss("cpu")
    monkeypatch.setattr(transformers.training_args, "is_torch_bf16_gpu_available", lambda: True)
    monkeypatch.setenv("ACCELERATE_TORCH_DEVICE", DEVICE)
    assert loss(DEVICE, bf16=True) == pytest.approx(expected, rel=0.01)
