"""The one training loop."""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from torch.utils.tensorboard import SummaryWriter

from unspeckle.core.errors import TrainingError
from unspeckle.core.scan import Scan
from unspeckle.core.settings import Device
from unspeckle.core.terminal import progress_bar
from unspeckle.display.scales import as_bytes
from unspeckle.io import write
from unspeckle.train import checkpoint
from unspeckle.train.export import export
from unspeckle.train.optimiser import Group
from unspeckle.train.recipe import Recipe
from unspeckle.train.settings import as_table

LOG_EVERY = 50


def train(kind: type[Recipe], config: Any, folder: Path, device: Device = "auto") -> Path:
    """Train into ``folder``, resuming from its checkpoint if it has one; return the ONNX file."""
    run = Run(kind, config, folder, device)
    run.until(config.loop.steps)
    return run.export()


class Run:
    """A recipe in training."""

    def __init__(
        self, kind: type[Recipe], config: Any, folder: Path, device: Device = "auto"
    ) -> None:
        self.loop, self.folder = config.loop, folder
        self.checkpoint = folder / "checkpoint.safetensors"
        self.model = folder / "model.onnx"
        if device == "cuda" and not torch.cuda.is_available():
            raise TrainingError("PyTorch finds no CUDA device; leave device (--device) out.")
        # Accelerate joins several processes on the processor only when it is told to use that.
        self.accelerator = Accelerator(cpu=device == "cpu" or not torch.accelerator.is_available())
        torch.manual_seed(self.loop.seed)
        stored = self.checkpoint.exists() and checkpoint.stored_config(self.checkpoint, kind)
        self.recipe = kind.resumed(config, stored) if stored else kind(config)
        self.recipe.to(self.accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.groups = {name: Group(*group) for name, group in self.recipe.groups().items()}
        self.step = self.saved_step = 0
        if self.checkpoint.exists():
            self.step = self.saved_step = checkpoint.load(self.checkpoint, self.recipe, self.groups)
        elif self.model.exists():
            raise TrainingError(f"{self.model} already exists; train into another folder.")
        with self.accelerator.main_process_first():
            self.recipe.prepare(folder / "cache")

    def until(self, last: int) -> None:
        """Take steps until ``last`` are done."""
        main = self.accelerator.is_main_process
        log = SummaryWriter(self.folder / "tensorboard", purge_step=self.step + 1) if main else None
        history = defaultdict(list)
        try:
            with progress_bar(shown=main) as bar:
                job = bar.add_task("Training", total=self.loop.steps, completed=self.step)
                while self.step < last:
                    for name, value in self._take_step().items():
                        history[name].append(value)
                    self.step += 1
                    bar.advance(job)
                    if log and self.step % LOG_EVERY == 0:
                        for name, values in history.items():
                            log.add_scalar(name, np.mean(values), self.step)
                        history.clear()
                    if log and (self.step % self.loop.checkpoint_every == 0 or self.step == last):
                        bar.console.print(self._record(log), markup=False, soft_wrap=True)
        except FloatingPointError as error:
            kept = f"{self.checkpoint} keeps step {self.saved_step}, so " if self.saved_step else ""
            raise TrainingError(
                f"training diverged at step {self.step + 1} ({error}); "
                f"{kept}run it again with a lower optimiser rate."
            ) from error
        finally:
            if log:
                log.close()

    def export(self) -> Path:
        if self.accelerator.is_main_process:
            # A model is passed around, and folder names can identify patients.
            settings = json.dumps(as_table(self.recipe.config, paths=False))
            card = replace(self.recipe.card(), recipe=self.recipe.name, settings=settings)
            export(self.recipe.generator, card, self.model)
        self.accelerator.wait_for_everyone()
        return self.model

    def _take_step(self) -> dict[str, float]:
        device = self.accelerator.device
        rng = np.random.default_rng([self.loop.seed, self.step, self.accelerator.process_index])
        torch.manual_seed(int(rng.integers(2**62)))
        batch = {n: torch.from_numpy(a).to(device) for n, a in self.recipe.batch(rng).items()}
        updates = self.recipe.losses(batch, self.step)
        logged: dict[str, float] = {}
        while True:
            # Only the recipe's own code runs in reduced precision.
            with torch.autocast(
                device.type, torch.bfloat16, _bfloat16(self.loop.precision, device)
            ):
                update = next(updates, None)
            if update is None:
                return logged
            name, terms = update
            group = self.groups[name]
            loss = torch.stack([term.float() for term in terms.values()]).sum()
            if not self.accelerator.reduce(loss.detach()).isfinite():
                raise FloatingPointError(f"the {name} loss is not finite")
            loss.backward(inputs=group.parameters)
            if self.accelerator.num_processes > 1:
                for parameter in group.parameters:
                    if parameter.grad is not None:
                        parameter.grad.copy_(self.accelerator.reduce(parameter.grad, "mean"))
            group.update(self.step, self.loop.steps)
            logged |= {f"{name}/{key}": term.item() for key, term in terms.items()}

    def _record(self, log: SummaryWriter) -> str:
        """Validate and save; return a line about it."""
        self.recipe.eval()
        with torch.no_grad():
            figures, picture = self.recipe.validate()
        self.recipe.train()
        # Weights can blow up and stay finite. Such a state must not replace a good checkpoint.
        if not np.abs(picture).max() < 100:
            raise FloatingPointError("its output is far outside the display range")
        checkpoint.save(self.checkpoint, self.recipe, self.groups, self.step)
        self.saved_step = self.step
        pixels = as_bytes(picture)[None]
        write(Scan(pixels), self.folder / f"validation/{self.step:07}.png", overwrite=True)
        log.add_image("validation", pixels, self.step)
        for name, value in figures.items():
            log.add_scalar(f"validation/{name}", value, self.step)
        return f"step {self.step}: " + ", ".join(f"{n} {v:.2f}" for n, v in figures.items())


def _bfloat16(precision: str, device: torch.device) -> bool:
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
