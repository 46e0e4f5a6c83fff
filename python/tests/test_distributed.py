"""Two processes on loopback, under `torchrun`."""

import glob
import os
import subprocess
import sys

import pytest

PROGRAM = """
import datetime, os, signal, pytest, torch, torch.distributed as dist
from torch.testing import assert_close
import tilewright.torch

DEVICE = "tilewright"
dist.init_process_group("gloo", timeout=datetime.timedelta(hours=1))
rank = dist.get_rank()
torch.accelerator.set_device_index(rank)

def mine():
    return (torch.arange(4.0) + 10 * rank).to(DEVICE)

def new(*sizes):
    return torch.zeros(sizes, device=DEVICE)

x = mine()
dist.all_reduce(x[::2], async_op=True).wait()
assert x.tolist() == [10, 1 + 10 * rank, 14, 3 + 10 * rank]
dist.broadcast(x := mine(), 1)
assert x.tolist() == [10, 11, 12, 13]
dist.all_gather(parts := [new(4), new(4)], mine())
dist.all_gather_into_tensor(whole := new(8), mine())
assert torch.cat(parts).tolist() == whole.tolist() == [0, 1, 2, 3, 10, 11, 12, 13]
dist.reduce_scatter_tensor(x := new(2), mine())
assert x.tolist() == [[10, 12], [14, 16]][rank]
dist.all_to_all_single(x := new(4), mine())
assert x.tolist() == [[0, 1, 10, 11], [2, 3, 12, 13]][rank]
dist.scatter(x := new(4), None if rank else parts, 0)
assert x.tolist() == mine().tolist()
swap = [dist.P2POp(dist.irecv, x, 1 - rank), dist.P2POp(dist.isend, mine(), 1 - rank)]
[work.wait() for work in dist.batch_isend_irecv(swap)]
assert x.tolist() == [[10, 11, 12, 13], [0, 1, 2, 3]][rank]
assert dist.send(mine(), 0) is None if rank else dist.recv(x.zero_()) == 1 and x[0].item() == 10
dist.barrier()

def losses(model, inputs, mean):
    optimizer, found = torch.optim.SGD(model.parameters(), 0.3), []
    for _ in range(4):
        optimizer.zero_grad()
        loss = (model(inputs) - 1).square().mean()
        loss.backward()
        optimizer.step()
        found.append(mean(loss.detach()).item())
    return found

def mean(loss):
    dist.all_reduce(loss)
    return loss / 2

def new_model(seed):
    torch.manual_seed(seed)
    return torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1))

inputs = torch.arange(12.0).view(4, 3).sin()
alone = losses(new_model(0), inputs, lambda loss: loss)
for options in ({"find_unused_parameters": True, "gradient_as_bucket_view": True}, {"device_ids": [rank]}, {}):
    model = torch.nn.parallel.DistributedDataParallel(new_model(rank).to(rank), **options)
    assert_close(losses(model, inputs.chunk(2)[rank].to(DEVICE), mean), alone, rtol=1e-4, atol=1e-6)

loss = model(inputs.to(DEVICE)).sum()
# `torchrun` ends the other ranks when one dies, which would hide a hang.
signal.signal(signal.SIGTERM, signal.SIG_IGN)
dist.barrier()
if rank:
    os.kill(os.getpid(), signal.SIGKILL)
with pytest.raises(RuntimeError, match="by peer|Broken pipe"):
    loss.backward()
print("rank 0 passed", flush=True)
"""

TRAINER = """
import accelerate, os, torch, transformers
from torch.testing import assert_close
import tilewright.torch

rank = int(os.environ["RANK"])
rows = [{"input_ids": row, "labels": row} for row in torch.arange(48).view(8, 6) * 7 % 13]

def trained(device, folder, batch, checkpoint=None):
    torch.manual_seed(0)
    sizes = {"vocab_size": 16, "n_positions": 8, "n_embd": 8, "n_layer": 1, "n_head": 2}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(resid_pdrop=0, embd_pdrop=0, attn_pdrop=0, **sizes))
    steps = {"max_steps": 4, "logging_steps": 1, "save_steps": 2, "per_device_train_batch_size": batch}
    args = transformers.TrainingArguments(folder, learning_rate=0.03, **steps)
    trainer = transformers.Trainer(model.to(device), args, train_dataset=rows)
    trainer.train(checkpoint)
    assert (model.device.type, args.world_size) == (device, 4 // batch)
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    return losses, trainer.predict(rows[:3]).predictions

alone = trained("cpu", f"alone-{rank}", 4)
assert_close(trained("tilewright", "joined", 2), alone, rtol=1e-3, atol=1e-3)
assert_close(trained("tilewright", "resumed", 2, "joined/checkpoint-2"), alone, rtol=1e-3, atol=1e-3)

os.environ["ACCELERATE_TORCH_DEVICE"] = "tilewright"
assert transformers.TrainingArguments("early", ddp_backend="gloo").process_index == rank
accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)
accelerator = accelerate.Accelerator()
model = accelerator.prepare(torch.nn.Linear(1, 1))
accelerator.backward(model(torch.full((1,), 1.0 + rank, device="tilewright")).sum())
assert model.module.weight.grad.item() == 1.5
"""

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the name of the loopback interface is Linux's")


def torchrun(program, folder):
    (folder / "train.py").write_text(program)
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [sys.executable, "-m", "torch.distributed.run", *meeting, "--nproc-per-node=2", "train.py"]
    settings = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    return subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True, timeout=300)


@pytest.mark.interpreter
@on_linux
def test_two_ranks_train_as_one_process_does_and_notice_a_death(tmp_path):
    # `torchrun` fails when rank 1 dies, so rank 0's output tells.
    done = torchrun(PROGRAM, tmp_path)
    assert "rank 0 passed" in done.stdout, done.stderr


@pytest.mark.interpreter
@on_linux
def test_the_trainer_on_two_ranks_trains_resumes_and_predicts_as_one_process_does(tmp_path):
    done = torchrun(TRAINER, tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.adapter
def test_local_ranks_take_turns_among_adapters():
    """Two builds of lavapipe stand for two GPUs."""
    drivers = [os.environ.get("VK_DRIVER_FILES"), *glob.glob("/usr/share/vulkan/icd.d/lvp_icd.*.json")]
    if not drivers[0] or len(set(drivers)) < 2:
        pytest.skip("it needs the system's lavapipe, and another in VK_DRIVER_FILES")

    def position(**variables):
        program = "import tilewright as t; print(t.adapters().index(t.device_name()))"
        settings = os.environ | {"VK_DRIVER_FILES": os.pathsep.join(drivers), "TILEWRIGHT_DEVICE": "gpu"} | variables
        return int(subprocess.check_output([sys.executable, "-c", program], env=settings))

    assert [position(LOCAL_RANK=rank) for rank in "012"] == [0, 1, 0]
    assert position(LOCAL_RANK="1", TILEWRIGHT_ADAPTER="0") == 0
