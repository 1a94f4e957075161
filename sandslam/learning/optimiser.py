"""Muon for the weight matrices and AdamW for the rest: it needs far fewer steps than AdamW alone."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from sandslam.learning.devices import has_fast_bfloat16

WEIGHT_DECAY = 0.03
PRETRAINED_RATE = 0.05
"""As a share of the rate, by AdamW: Muon's large steps would undo what such a part knows."""


class Optimiser:
    def __init__(self, model: nn.Module) -> None:
        self._model = model
        pretrained = list(getattr(model, "pretrained", nn.Identity()).parameters())
        fresh = [weight for weight in model.parameters() if not any(weight is other for other in pretrained)]
        # Muon takes only matrices, so it is given flat views that share each convolution's memory.
        self._flat = {weight: nn.Parameter(_matrix(weight.data)) for weight in fresh if weight.ndim > 1}
        self._parts: list[torch.optim.Optimizer] = [
            torch.optim.Muon(self._flat.values(), weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW([weight for weight in fresh if weight.ndim <= 1], weight_decay=0.0),
            *([torch.optim.AdamW(pretrained, weight_decay=0.0, fused=True)] if pretrained else []),
        ]

    def step(self, loss: Tensor, rate: float) -> None:
        self._model.zero_grad()
        torch.autograd.backward(loss)
        for weight, flat in self._flat.items():
            flat.grad = None if weight.grad is None else _matrix(weight.grad)
        for part, share in zip(self._parts, (1.0, 1.0, PRETRAINED_RATE), strict=False):
            part.param_groups[0]["lr"] = share * rate
            with nullcontext() if has_fast_bfloat16(loss.device) else _NoBfloat16():
                part.step()

    def state(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def restore(self, state: list[dict[str, Any]]) -> None:
        for part, saved in zip(self._parts, state, strict=True):
            part.load_state_dict(saved)


class _NoBfloat16(TorchFunctionMode):
    """torch's Muon always multiplies in bfloat16, which takes a hundred times as long where that is emulated."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        names_it = function is Tensor.to and any(each is torch.bfloat16 for each in (*args, *kwargs.values()))
        return args[0].clone() if names_it or function is Tensor.bfloat16 else function(*args, **kwargs)


def _matrix(weight: Tensor) -> Tensor:
    """A view, never a copy: convolutions are stored channels last."""
    return (weight.movedim(1, -1) if weight.ndim > 3 else weight).view(len(weight), -1)
