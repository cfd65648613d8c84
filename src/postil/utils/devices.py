"""The devices that networks train on: the CPU, or an NVIDIA GPU."""

from postil.errors import UsageError

CPU, CUDA = "cpu", "cuda"


def parse_device(device: str) -> str:
    """Return `device` in lower case. Raise UsageError unless it is `cpu` or `cuda`."""
    if device.lower() not in (CPU, CUDA):
        hint = "CUDA_VISIBLE_DEVICES selects one of several GPUs."
        raise UsageError(f"device must be {CPU} or {CUDA}, got {device!r}.", hint)
    return device.lower()
