"""Models on ONNX Runtime, with its telemetry off."""

import hashlib
import os
import threading
from functools import lru_cache
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from unspeckle.core.errors import InputError, ModelError
from unspeckle.core.scan import Modality
from unspeckle.core.settings import Device
from unspeckle.core.threads import thread_count
from unspeckle.models.card import CARD_KEY, EXPORT_KEY, Card

# Read once, when ONNX Runtime is first imported: its API switch alone comes too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()

Session = onnxruntime.InferenceSession

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def open_session(
    content: bytes, device: Device = "auto", threads: int | None = None
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # failures reach the caller as exceptions
    threads = threads or thread_count()
    if threads != os.cpu_count():  # it would start a thread for every core of the machine
        options.intra_op_num_threads = threads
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
        self.content, self.device = content, device
        self.sha256 = hashlib.sha256(content).hexdigest()
        metadata = {entry.key: entry.value for entry in parse(content).metadata_props}
        if EXPORT_KEY in metadata:
            raise ModelError("it is an export for a device; use the model that it was made from.")
        if CARD_KEY not in metadata:
            raise ModelError("it has no model card; use one from unspeckle train.")
        self.card = Card.from_json(metadata[CARD_KEY])
        self._sessions: dict[tuple[str, Modality | None, int], onnxruntime.InferenceSession] = {}
        self._lock = threading.Lock()
        self._session(self.card.default_task, None)  # so that a bad graph fails now

    def run(self, frames: np.ndarray, task: str, modality: Modality | None) -> np.ndarray:
        """Restore (frames, depth, lateral) float32 of any size, in one piece."""
        _, depth, width = frames.shape
        below, right = -depth % self.card.multiple, -width % self.card.multiple
        if below or right:
            frames = np.pad(frames, ((0, 0), (0, below), (0, right)), mode="symmetric")
        (restored,) = self._session(task, modality).run(None, {"image": frames[:, None]})
        return restored[:, 0, :depth, :width]

    def specialised(self, task: str, modality: Modality | None) -> onnx.ModelProto:
        """With these choices fixed, so that a runtime computes and packs their kernels once."""
        model, constants = parse(self.content), self.card.conditions(task, modality)
        graph = model.graph
        for tensor in [tensor for tensor in graph.input if tensor.name in constants]:
            graph.initializer.append(numpy_helper.from_array(constants[tensor.name], tensor.name))
            graph.input.remove(tensor)
        if task == "despeckle" and self.card.form == "standard":
            # Nothing is raised past white. On a linear scale, overshoot would multiply a glint.
            for node in graph.node:
                node.output[:] = ["unbounded" if n == "restored" else n for n in node.output]
            graph.initializer.append(numpy_helper.from_array(np.array(1, np.float32), "white"))
            graph.node.append(onnx.helper.make_node("Max", ["image", "white"], ["bound"]))
            graph.node.append(onnx.helper.make_node("Min", ["unbounded", "bound"], ["restored"]))
        return model

    def _session(self, task: str, modality: Modality | None) -> onnxruntime.InferenceSession:
        key = task, modality, thread_count()
        with self._lock:
            if key not in self._sessions:
                graph = self.specialised(task, modality).SerializeToString()
                self._sessions[key] = open_session(graph, self.device)
        return self._sessions[key]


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


def parse(content: bytes) -> onnx.ModelProto:
    """The model's own bytes, never files that it names."""
    try:
        return onnx.load_model_from_string(content)
    except Exception as error:  # each backend of Protocol Buffers has its own
        raise ModelError("it is damaged or not ONNX; use one from unspeckle train.") from error
