"""Gets the device past the lists of devices that Hugging Face's libraries keep."""

import os
import sys
from functools import wraps
from pathlib import Path
from typing import Any

import torch

from . import _module
from ._imports import when_imported
from ._table import NAME

#: `Trainer` and Accelerate both read it as they pick their device.
_VARIABLE = "ACCELERATE_TORCH_DEVICE"


def _is_on_device(model: Any) -> bool:
    return isinstance(model, torch.nn.Module) and any(weight.device.type == NAME for weight in model.parameters())


def _pick_device_again(args: Any) -> None:
    """This also starts Accelerate's state afresh, which the whole process shares."""
    vars(args).pop("_setup_devices", None)
    _ = args.device


def _state_file(trainer: Any, folder: str) -> Path:
    return Path(folder) / f"rng_state_{NAME}_{trainer.args.process_index}.pth"


def _teach_trainer(module: Any) -> None:
    """It trains a model that is on the device where it is, and a checkpoint has the device's random numbers."""
    trainer = module.Trainer
    init, save, load = trainer.__init__, trainer._save_rng_state, trainer._load_rng_state

    @wraps(init)
    def follow_the_model(self: Any, model: Any = None, args: Any = None, *rest: Any, **options: Any) -> None:
        if not _is_on_device(model) or args is not None and args.use_cpu:
            # An earlier `Trainer` may have left Accelerate on the device.
            left = sys.modules["accelerate"].PartialState._shared_state.get("device") if args is not None else None
            if left is not None and left.type == NAME != args.device.type:
                _pick_device_again(args)
            return init(self, model, args, *rest, **options)
        former = os.environ.get(_VARIABLE)
        os.environ[_VARIABLE] = f"{NAME}:0"
        try:
            if args is not None:
                _pick_device_again(args)
            init(self, model, args, *rest, **options)
        finally:
            os.environ.pop(_VARIABLE) if former is None else os.environ.update({_VARIABLE: former})

    @wraps(save)
    def save_draws(self: Any, output_dir: str) -> None:
        save(self, output_dir)
        if self.args.device.type == NAME:
            torch.save(_module.get_rng_state(), _state_file(self, output_dir))

    @wraps(load)
    def load_draws(self: Any, checkpoint: str | None) -> None:
        load(self, checkpoint)
        if checkpoint is not None and (file := _state_file(self, checkpoint)).is_file():
            _module.set_rng_state(torch.load(file, weights_only=True))

    trainer.__init__, trainer._save_rng_state, trainer._load_rng_state = follow_the_model, save_draws, load_draws


def _teach_accelerate(module: Any) -> None:
    """Ranks on a device that it does not know would each train alone. They join as ranks on CPUs do, over Gloo."""
    theirs = module.PartialState._prepare_backend

    @wraps(theirs)
    def join(self: Any, cpu: bool = False, sagemaker_dp: bool = False, backend: str | None = None) -> Any:
        if self.device is not None and self.device.type == NAME and int(os.environ.get("WORLD_SIZE", "1")) > 1:
            cpu, backend = True, "gloo"
        return theirs(self, cpu, sagemaker_dp, backend)

    module.PartialState._prepare_backend = join


def _teach_kernels(module: Any) -> None:
    """`from_pretrained` looks for kernels for the model's device. With none for ours, layers stay as they are."""
    if theirs := getattr(module, "_validate_device_type", None):
        module._validate_device_type = lambda device_type: None if device_type == NAME else theirs(device_type)


def register() -> None:
    when_imported("accelerate.state", _teach_accelerate)
    when_imported("transformers.trainer", _teach_trainer)
    when_imported("kernels._internals.layer.kernelize", _teach_kernels)
