"""Muon (Jordan et al. 2024) for the hidden matrices, with AdamW for the other parameters.

`torch.optim.Muon` always computes in bfloat16, which most CPUs only emulate, and it treats the four
gates of an LSTM as one matrix.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
MATRIX_WEIGHT_DECAY = 0.25
_UPDATE_RMS = 0.55
"""The root mean square of a matrix's update, as a fraction of the learning rate."""
_NEWTON_SCHULZ_COEFFICIENTS = 3.4445, -4.775, 2.0315
_NEWTON_SCHULZ_STEPS = 5


def create_adamw(parameters: Iterable[Tensor], weight_decay: float) -> torch.optim.AdamW:
    return torch.optim.AdamW(parameters, betas=(0.9, 0.98), weight_decay=weight_decay, fused=True)


class Muon(torch.optim.Optimizer):
    """`weight_decay` applies to AdamW's parameters, and `dtype` to the orthogonalization."""

    def __init__(self, network: nn.Module, weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(network.parameters(), {"lr": 0.0})
        self._dtype = dtype
        self._matrices_by_shape: dict[tuple[int, int], list[Tensor]] = defaultdict(list)
        for layer in network.modules():
            if isinstance(layer, nn.Linear | nn.LSTM):
                gate_count = 4 if isinstance(layer, nn.LSTM) else 1
                for matrix in (weight for weight in layer.parameters() if weight.dim() == 2):
                    shape = len(matrix) // gate_count, matrix.shape[1]
                    self._matrices_by_shape[shape].append(matrix)
                    self.state[matrix]["momentum"] = torch.zeros_like(matrix)
        others = [weight for weight in network.parameters() if weight not in self.state]
        self._adamw = create_adamw(others, weight_decay)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        learning_rate = self._adamw.param_groups[0]["lr"] = self.param_groups[0]["lr"]
        for shape, matrices in self._matrices_by_shape.items():
            directions = torch.cat([self._apply_momentum(matrix) for matrix in matrices])
            stacked = _orthogonalize(directions.view(-1, *shape), self._dtype).reshape(-1, shape[1])
            updates = torch.split(stacked, [len(matrix) for matrix in matrices])
            for matrix, update in zip(matrices, updates, strict=True):
                matrix.mul_(1 - learning_rate * MATRIX_WEIGHT_DECAY)
                matrix.sub_(update, alpha=learning_rate * _UPDATE_RMS * max(shape) ** 0.5)
        self._adamw.step()

    def state_dict(self) -> dict[str, Any]:
        return {"muon": super().state_dict(), "adamw": self._adamw.state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict["muon"])
        self._adamw.load_state_dict(state_dict["adamw"])

    def _apply_momentum(self, matrix: Tensor) -> Tensor:
        """Update the momentum of `matrix`, and return its Nesterov direction."""
        gradient = torch.zeros_like(matrix) if matrix.grad is None else matrix.grad
        momentum = self.state[matrix]["momentum"].lerp_(gradient, 1 - MOMENTUM)
        return gradient.lerp_(momentum, MOMENTUM)


def _orthogonalize(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Bring the singular values of each matrix near 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalize(matrices.mT, dtype).mT
    matrices = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-9)).to(dtype)
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices
