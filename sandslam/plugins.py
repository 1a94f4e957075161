"""Finding plug-ins by name. The built-in ones are found in the same way as anyone else's."""

from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from sandslam.errors import InputError
from sandslam.features import Frontend
from sandslam.geometry.bundle import BundleAdjuster


def frontend(choice: str | Frontend, options: Mapping[str, object]) -> Frontend:
    made: Frontend = _create("frontend", choice, options) if isinstance(choice, str) else choice
    if getattr(made, "metric", None) not in ("hamming", "l2") or not hasattr(made, "extract"):
        raise InputError(f'frontend {type(made).__name__} needs `metric` ("hamming" or "l2") and `extract(image)`')
    return made


def backend(choice: str | BundleAdjuster) -> BundleAdjuster:
    made: BundleAdjuster = _create("backend", choice, {}) if isinstance(choice, str) else choice
    if not hasattr(made, "adjust"):
        raise InputError(f"backend {type(made).__name__} needs `adjust(problem, iterations)`")
    return made


def names(**choices: object) -> dict[str, str]:
    """The settings that record which plug-ins were chosen. An object goes by its class."""
    return {
        kind: choice if isinstance(choice, str) else f"{type(choice).__module__}:{type(choice).__qualname__}"
        for kind, choice in choices.items()
        if choice is not None
    }


def _create(kind: str, name: str, options: Mapping[str, object]) -> Any:
    """Make the plug-in that an entry point in `sandslam.<kind>s` names, or that is named as `module:Class`."""
    group = f"sandslam.{kind}s"
    installed = entry_points(group=group)
    if name not in installed.names and ":" not in name:
        known = ", ".join(sorted(installed.names))
        raise InputError(f"unknown {kind} {name!r}: choose from {known}, or name a class as module:Class")
    try:
        entry = installed[name] if name in installed.names else EntryPoint(name, name, group)
        return entry.load()(**options)
    except Exception as error:
        raise InputError(f"{kind} {name!r} cannot be started: {type(error).__name__}: {error}") from error
