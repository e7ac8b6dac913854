"""ONNX Runtime, with its telemetry off."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path

import numpy as np

from unspeckle.core.errors import InputError, ModelError
from unspeckle.core.options import Device
from unspeckle.core.scan import Modality
from unspeckle.runtime.card import CARD_KEY, Card, modality_vector

# Read once, when ONNX Runtime is first imported: its API switch alone comes too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def open_session(content: bytes, device: Device = "auto") -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # failures reach the caller as exceptions
    if hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) != os.cpu_count():
        # ONNX Runtime would start a thread for every core of a node that we only share.
        options.intra_op_num_threads = len(os.sched_getaffinity(0))
    providers = [_CPU]
    if device != "cpu" and _CUDA in onnxruntime.get_available_providers():
        providers.insert(0, _CUDA)
    try:
        session = onnxruntime.InferenceSession(content, options, providers)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise ModelError("it is damaged or not ONNX; use one from unspeckle train.") from error
    # Without a working driver, ONNX Runtime falls back to the processor by itself.
    if device == "cuda" and _CUDA not in session.get_providers():
        raise InputError(
            "no CUDA device can be used; install onnxruntime-gpu in place of onnxruntime on a "
            "machine that has one, or leave device (--device) out."
        )
    return session


class Model:
    """A network ready to run. One instance may serve many threads."""

    def __init__(self, content: bytes, device: Device = "auto") -> None:
        self.sha256 = hashlib.sha256(content).hexdigest()
        self._session = open_session(content, device)
        metadata = self._session.get_modelmeta().custom_metadata_map
        if CARD_KEY not in metadata:
            raise ModelError("it has no model card; use one from unspeckle train.")
        self.card = Card.from_json(metadata[CARD_KEY])
        self._inputs = {tensor.name for tensor in self._session.get_inputs()}

    def conditions(self, task: str, modality: Modality | None) -> dict[str, np.ndarray]:
        """The graph's inputs other than the image."""
        masks = {domain.task: domain.mask for domain in self.card.domains}
        if task not in masks:
            raise InputError(f"this model cannot do {task!r}; choose {', '.join(masks)}.")
        if modality not in self.card.modalities:  # it has never seen that hint
            modality = None
        vectors = {"mask": np.array(masks[task], np.float32), "modality": modality_vector(modality)}
        return {name: vector[None] for name, vector in vectors.items() if name in self._inputs}

    def run(self, frames: np.ndarray, conditions: dict[str, np.ndarray]) -> np.ndarray:
        """Restore (frames, depth, lateral) float32 of any size, in one piece."""
        _, depth, width = frames.shape
        below, right = -depth % self.card.multiple, -width % self.card.multiple
        if below or right:
            frames = np.pad(frames, ((0, 0), (0, below), (0, right)), mode="symmetric")
        (restored,) = self._session.run(None, {"image": frames[:, None], **conditions})
        return restored[:, 0, :depth, :width]


def load(path: Path, device: Device = "auto") -> Model:
    """The model in a file. It stays loaded until the file changes."""
    try:
        status = path.stat()
        return _load(path.absolute(), status.st_mtime_ns, status.st_size, device)
    except OSError as error:
        raise ModelError(f"model {path} cannot be read: {error.strerror}.") from error
    except ModelError as error:
        raise ModelError(f"model {path} cannot be used: {error}") from error


@lru_cache(maxsize=4)
def _load(path: Path, modified: int, size: int, device: Device) -> Model:
    return Model(path.read_bytes(), device)
