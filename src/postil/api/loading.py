"""Loading a model."""

from postil.models.registry import load_model as load

__all__ = ["load"]
