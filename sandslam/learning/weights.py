"""Weight files: safetensors with a description, and other people's PyTorch checkpoints."""

import hashlib
import io
import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from sandslam.errors import InputError
from sandslam.io.files import read_bytes, write_whole
from sandslam.learning.layers import Model
from sandslam.learning.old_pytorch import MAGIC, read_old

FORMAT_VERSION = 1
FILE_MB = 2048
RANGES = {"running_var": (0.0, math.inf), "picture_size": (1.0, 4096.0)}
"""By the last part of a tensor's name."""


def save_weights(path: Path, model: nn.Module, description: Mapping[str, str], half: bool = False) -> None:
    """With `half`, matrices are rounded to float16. Batch norm's variances might not fit it."""
    tensors = {
        name: tensor.detach().cpu().contiguous().to(torch.float16 if half and tensor.ndim > 1 else tensor.dtype)
        for name, tensor in model.state_dict().items()
    }
    data = safetensors.torch.save(tensors, {"format_version": str(FORMAT_VERSION), **description})
    write_whole(path, _with_sorted_header(data))


def _with_sorted_header(data: bytes) -> bytes:
    """safetensors orders the description at random, and a saved map knows its weights by their hash."""
    length = int.from_bytes(data[:8], "little")
    header = json.dumps(json.loads(data[8 : 8 + length]), sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return data[:8] + header.encode().ljust(length) + data[8 + length :]


def read_weights(path: Path) -> dict[str, Tensor]:
    """Nothing in the file is ever executed."""
    if (data := read_bytes(path, FILE_MB))[8:9] == b"{":
        try:
            with safetensors.safe_open(path, "pt") as file:
                version = (file.metadata() or {}).get("format_version", "1")
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a dict
        except safetensors.SafetensorError as error:
            raise InputError(f"{path}: corrupt or cut short ({error})") from error
        if version != str(FORMAT_VERSION):
            raise InputError(f"{path}: has weights format {version}, which needs a newer sandslam")
    else:
        saved = _unpickled(data, path)
        tensors = saved.get("model", saved)
    if not isinstance(tensors, Mapping) or not all(isinstance(tensor, Tensor) for tensor in tensors.values()):
        raise InputError(f"{path}: holds something other than a network's weights")
    for name, tensor in tensors.items():
        _require_usable(path, str(name), tensor)
    return {str(name): tensor for name, tensor in tensors.items()}


def _require_usable(path: Path, name: str, tensor: Tensor) -> None:
    """A PyTorch file can also hold tensors with no values, or ones that repeat a single value a trillion times."""
    is_special = tensor.is_meta or tensor.is_quantized or tensor.is_nested or tensor.is_complex()
    if is_special or tensor.layout != torch.strided or not 0 < tensor.numel() <= path.stat().st_size:
        raise InputError(f"{path}: {name} is not a plain tensor of real numbers")
    if not (values := tensor.float()).isfinite().all():
        raise InputError(f"{path}: holds weights that are NaN or infinite")
    least, most = RANGES.get(name.rpartition(".")[2], (-math.inf, math.inf))
    if values.min() < least or values.max() > most:
        raise InputError(f"{path}: {name} is not between {least:g} and {most:g}")


def sha256(path: Path) -> str:
    return hashlib.sha256(read_bytes(path, FILE_MB)).hexdigest()


def read_checkpoint(path: Path) -> dict[str, Any]:
    return _unpickled(read_bytes(path, FILE_MB), path)


def _unpickled(data: bytes, path: Path) -> dict[str, Any]:
    try:
        saved = read_old(data) if data.startswith(MAGIC) else torch.load(io.BytesIO(data), "cpu", weights_only=True)
    except Exception as error:  # a damaged pickle fails in many ways, and torch's advice is to load it unsafely
        raise InputError(f"{path}: corrupt, or neither safetensors nor a PyTorch file of plain tensors") from error
    if not isinstance(saved, dict):
        raise InputError(f"{path}: holds something other than a network's weights")
    return saved


def load_model(path: Path, kind: str, make: Callable[[Mapping[str, Tensor]], Model]) -> Model:
    """`make` builds the network whose sizes the tensors have. `kind` is its name in `sandslam train`."""
    tensors = read_weights(path)
    try:
        model = make(tensors)
    except (LookupError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path}: holds weights, but not those that `sandslam train {kind}` makes") from error
    load_into(model, tensors, path)
    return model.eval()


def load_into(model: nn.Module, tensors: Mapping[str, Tensor], path: Path) -> None:
    """Every weight must be there, so that none stays random. Batch norm's counters may be absent."""
    wanted = {name: tensor for name, tensor in model.state_dict().items() if not name.endswith("num_batches_tracked")}
    for name, tensor in wanted.items():
        if name not in tensors:
            raise InputError(f"{path}: lacks the weight {name}, so it is not for this network")
        if tensors[name].shape != tensor.shape:
            raise InputError(f"{path}: {name} has the shape {list(tensors[name].shape)}, not {list(tensor.shape)}")
        if tensors[name].is_floating_point() != tensor.is_floating_point():
            raise InputError(f"{path}: {name} holds {tensors[name].dtype} values, not {tensor.dtype}")
    if extra := sorted(set(tensors) - set(model.state_dict())):
        raise InputError(f"{path}: has the weight {extra[0]}, so it is not for this network")
    model.load_state_dict({name: tensors[name] for name in wanted}, strict=False)
