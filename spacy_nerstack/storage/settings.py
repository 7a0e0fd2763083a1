"""Checks a config against the settings that a saved model was trained with."""

from collections.abc import Mapping
from typing import Any


def check_settings(saved: Mapping[str, Any], configured: Mapping[str, Any], of: str = "") -> None:
    """Refuse a config that contradicts the model, which would ignore it or answer wrongly."""
    for name, value in configured.items():
        if saved[name] != value:
            raise ValueError(
                f"it was trained with {name} = {saved[name]!r}{of}, but the config says {value!r}. "
                "Restore that setting, or train again"
            )
