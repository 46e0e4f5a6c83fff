"""What the import does to a process that stays on the CPU, and what a fork does to the device."""

import os
import subprocess
import sys

PRELUDE = """
import os, sys, torch, pytest

def in_fork(work):
    if not (child := os.fork()):
        work()
        sys.exit(0)
    assert os.waitpid(child, 0)[1] == 0, work
"""

ON_THE_CPU = """
import torch.distributed as dist, torch.distributed.checkpoint as checkpoint, timeit
from torch.nn.attention.flex_attention import create_block_mask
from torch.utils.benchmark import Timer
import peft, transformers
import tilewright.torch

def backward(device="cpu"):
    x = torch.ones(2, device=device, requires_grad=True)
    (x * 3).sum().backward()
    assert x.grad.tolist() == [3, 3]

checkpoint.save({"a": torch.ones(3)}, checkpoint_id="checkpoint")
backward()
in_fork(backward)
assert torch.nn.DataParallel(torch.nn.Linear(3, 2))(torch.ones(4, 3)).is_cpu
torch.accelerator.empty_cache(), torch.accelerator.synchronize(), torch.accelerator.reset_peak_memory_stats()
assert torch.ones(2, pin_memory=True).pin_memory().tolist() == [1, 1]
assert create_block_mask(lambda batch, head, query, key: query >= key, 1, 1, 4, 4).kv_indices.is_cpu
assert Timer()._timer is not timeit.default_timer

def new_model():
    sizes = transformers.GPT2Config(vocab_size=8, n_positions=4, n_embd=8, n_layer=1, n_head=1)
    torch.manual_seed(0)
    return transformers.GPT2LMHeadModel(sizes).eval()

tokens = torch.arange(4)
options = transformers.TrainingArguments("runs", max_steps=1, report_to=[])
trainer = transformers.Trainer(new_model(), options, train_dataset=[{"input_ids": tokens, "labels": tokens}])
assert trainer.train().global_step == 1 and trainer.model.device.type == "cpu"

dist.init_process_group(store=dist.HashStore(), rank=0, world_size=1)
dist.all_reduce(torch.ones(2)), dist.barrier(), dist.destroy_process_group()

with torch._subclasses.FakeTensorMode():
    torch.ones(2, device="tilewright", requires_grad=True).sum().backward()

# None of that has opened the device, so a child may.
in_fork(lambda: torch.ones(2, device="tilewright").tolist())

tuned = peft.get_peft_model(new_model(), peft.LoraConfig(r=2, target_modules=["c_attn"], init_lora_weights=False))
tuned.save_pretrained("adapter")
loaded = peft.PeftModel.from_pretrained(new_model(), "adapter")
assert torch.equal(loaded(tokens[None]).logits, tuned.eval()(tokens[None]).logits)

backward("tilewright")
"""

FORKS = """
import tilewright.torch

x, ours = torch.ones(128, 128, device="tilewright"), tilewright.from_torch(torch.ones(2))
end = torch.Stream().record_event()

def use():
    for call in (x.cpu, x.neg, lambda: x.new_empty(0), ours.to_torch, torch.accelerator.synchronize, end.query):
        with pytest.raises(tilewright.Error, match="`spawn`"):
            call()

for _ in range(60):
    y = x @ x
in_fork(lambda: None)
in_fork(use)
assert [batch.tolist() for batch in torch.utils.data.DataLoader(range(2), num_workers=1)] == [[0], [1]]
assert y.cpu().eq(128).all()
"""


def run(program, folder):
    settings = os.environ | {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else None
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + program], cwd=folder, env=settings, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr


def test_code_that_never_names_the_device_stays_on_the_cpu(tmp_path):
    run(ON_THE_CPU, tmp_path)


def test_a_forked_child_is_refused_the_device_and_exits(tmp_path):
    run(FORKS, tmp_path)
