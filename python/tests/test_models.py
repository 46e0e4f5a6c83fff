"""Whole models, as their libraries define them, against PyTorch on the CPU."""

import copy
import gc
import logging

import pytest
import timm
import torch
import torchvision
import transformers
from torch.nn import functional as F

import tilewright.torch  # noqa: F401

DEVICE = "tilewright"
both_ways = pytest.mark.parametrize("is_compiled", [False, True], ids=["eager", "compiled"])


def moved(model, is_compiled):
    torch.compiler.reset()
    model = copy.deepcopy(model).to(DEVICE)
    return torch.compile(model, backend="tilewright", fullgraph=True) if is_compiled else model


def resnet():
    options = {"layers": (1, 1, 1, 1), "channels": (8, 8, 16, 16), "stem_width": 8, "stem_type": "deep"}
    return timm.models.ResNet(timm.models.resnet.BasicBlock, num_classes=5, zero_init_last=False, **options)


def mobilenet():
    blocks = [[1, 8, 1, 2], [2, 8, 2, 2]]
    return torchvision.models.MobileNetV2(5, 0.25, blocks, dropout=0)


def vit():
    model = torchvision.models.VisionTransformer(32, 8, 1, 2, 16, 32, num_classes=5)
    torch.nn.init.normal_(model.heads.head.weight)
    return model


def bert():
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.BertConfig(vocab_size=50, hidden_dropout_prob=0, attention_probs_dropout_prob=0, **sizes)
    return transformers.BertForMaskedLM(config)


def gpt2():
    modes = {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0, "bos_token_id": 0, "eos_token_id": 0}
    config = transformers.GPT2Config(vocab_size=50, n_positions=16, n_embd=16, n_layer=1, n_head=2, **modes)
    model = transformers.GPT2LMHeadModel(config)
    # Left unset, it logs a warning, which PyTorch cannot trace into a whole graph for any backend.
    model.loss_type = "ForCausalLM"
    return model


def image_losses(model, device, images, labels):
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    return losses(optimizer, lambda: F.cross_entropy(model(images.to(device)), labels.to(device)))


def text_losses(model, device, tokens, mask):
    inputs = {"input_ids": tokens.to(device), "attention_mask": mask.to(device), "labels": tokens.to(device)}
    return losses(torch.optim.AdamW(model.parameters(), 0.01), lambda: model(**inputs).loss)


def losses(optimizer, find_loss):
    """Before each of three steps, and after the last."""
    found = []
    for step in range(4):
        optimizer.zero_grad()
        found.append(find_loss())
        if step < 3:
            found[-1].backward()
            optimizer.step()
    return torch.tensor([loss.item() for loss in found])


@both_ways
@pytest.mark.parametrize("make", [resnet, mobilenet, vit, bert, gpt2])
def test_three_steps_of_training_give_the_cpus_losses(make, is_compiled, caplog):
    caplog.set_level(logging.DEBUG, "tilewright.torch")
    if make in (bert, gpt2):
        run, data = text_losses, (torch.randint(50, (2, 8)), (torch.arange(8) < torch.tensor([[8], [5]])).long())
    else:
        run, data = image_losses, (torch.randn(4, 3, 32, 32), torch.arange(4))
    model = make()
    ours, theirs = run(moved(model, is_compiled), DEVICE, *data), run(model, "cpu", *data)
    distance = (theirs[0] - theirs[-1]).abs()
    assert distance > 0.01
    assert (ours - theirs).abs().max() <= 0.02 * distance
    assert [record.message for record in caplog.records if record.name == "tilewright.torch"] == []


@both_ways
def test_memory_is_level_from_the_tenth_step_of_training_to_the_hundredth(is_compiled):
    model, levels = moved(resnet(), is_compiled), []
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    for _ in range(100):
        optimizer.zero_grad()
        F.cross_entropy(model(torch.randn(4, 3, 32, 32).to(DEVICE)), torch.arange(4).to(DEVICE)).backward()
        optimizer.step()
        levels.append((torch.tilewright.memory_allocated(), torch.tilewright.memory_reserved()))
        if len(levels) == 1:
            gc.collect()
            torch.tilewright.empty_cache()
    assert set(levels[9:]) == {levels[9]}


def relative_error(ours, theirs):
    return (ours.cpu() - theirs).norm() / theirs.norm()


@both_ways
@torch.no_grad()
def test_a_model_runs_in_f16_with_channels_last(is_compiled):
    model, images = resnet().eval(), torch.randn(2, 3, 32, 32)
    narrow = copy.deepcopy(model).to(torch.float16, memory_format=torch.channels_last)
    logits = moved(narrow, is_compiled)(images.to(DEVICE, torch.float16, memory_format=torch.channels_last))
    assert logits.dtype == torch.float16 and relative_error(logits, model(images)) < 5e-3


@pytest.mark.hub
@both_ways
@torch.no_grad()
def test_resnet18_gives_the_cpus_logits(is_compiled):
    model, image = timm.create_model("resnet18.a1_in1k", pretrained=True).eval(), torch.randn(1, 3, 64, 64)
    assert relative_error(moved(model, is_compiled)(image.to(DEVICE)), model(image)) < 1e-3


@pytest.mark.hub
@both_ways
@torch.no_grad()
def test_distilgpt2_gives_the_cpus_logits_and_tokens(is_compiled):
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    prompt = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")("One, two,", return_tensors="pt")
    options = {"max_new_tokens": 3, "do_sample": False, "output_logits": True, "return_dict_in_generate": True}
    theirs = model.generate(**prompt, **options)
    model.to(DEVICE)
    if is_compiled:
        torch.compiler.reset()
        model.forward = torch.compile(model.forward, backend="tilewright", fullgraph=True)
    ours = model.generate(**prompt.to(DEVICE), **options)
    assert ours.sequences.tolist() == theirs.sequences.tolist()
    assert max(map(relative_error, ours.logits, theirs.logits)) < 1e-3


@pytest.mark.interpreter
def test_torchvisions_operators_on_boxes_run_on_the_device():
    def run(maps, boxes):
        kept = boxes[torchvision.ops.nms(boxes, boxes[:, 0], 0.2)]
        pooled = torchvision.ops.roi_align(maps.requires_grad_(), [kept], 2)
        return pooled, torch.autograd.grad(pooled.square().sum(), maps)

    maps, boxes = torch.randn(1, 3, 8, 8), torch.rand(9, 4) * 4 + torch.tensor([0, 0, 4, 4])
    torch.testing.assert_close(run(maps.to(DEVICE), boxes.to(DEVICE)), run(maps, boxes), check_device=False)
