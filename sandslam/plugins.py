"""Finding plug-ins by name. The built-in ones are found in the same way as anyone else's."""

import inspect
import sys
from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from sandslam.errors import InputError
from sandslam.features import Frontend
from sandslam.geometry.bundle import BundleAdjuster
from sandslam.settings import Settings


def frontend(choice: str | Frontend, settings: Settings) -> Frontend:
    hints = {"keypoints": settings.keypoints, "device": settings.device}
    made: Frontend = _create("frontend", choice, settings.frontend_options, hints)
    if getattr(made, "metric", None) not in ("hamming", "l2") or not hasattr(made, "extract"):
        raise InputError(f'frontend {type(made).__name__} needs `metric` ("hamming" or "l2") and `extract(image)`')
    return made


def backend(choice: str | BundleAdjuster) -> BundleAdjuster:
    made: BundleAdjuster = _create("backend", choice, {}, {})
    if not hasattr(made, "adjust"):
        raise InputError(f"backend {type(made).__name__} needs `adjust(problem, iterations)`")
    return made


def names(**choices: object) -> dict[str, str]:
    """The settings that record which plug-ins were chosen. An object goes by its class."""
    return {kind: _name(choice) for kind, choice in choices.items() if choice is not None}


def _name(choice: object) -> str:
    maker = choice if isinstance(choice, type) else type(choice)
    return choice if isinstance(choice, str) else f"{maker.__module__}:{maker.__qualname__}"


def _create(kind: str, choice: object, options: Mapping[str, object], hints: Mapping[str, object]) -> Any:
    """A class must take every option, but gets only those hints that it has parameters for."""
    name = _name(choice)
    if not isinstance(choice, str | type):
        if options:
            raise InputError(
                f"{kind} {name} is made already, so it cannot be given {', '.join(options)}: pass its class"
            )
        return choice
    try:
        maker = _load(kind, choice) if isinstance(choice, str) else choice
        signature = inspect.signature(maker)
        try:
            signature.bind_partial(**options)
        except TypeError:
            unknown = ", ".join(key for key in options if key not in signature.parameters)
            raise InputError(f"{kind} {name!r} takes no {unknown}") from None
        taken = {key: value for key, value in hints.items() if key in signature.parameters and value is not None}
        return maker(**{**taken, **options})
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{kind} {name!r} cannot be started: {type(error).__name__}: {error}") from error


def _load(kind: str, name: str) -> Any:
    """By entry point in `sandslam.<kind>s`, or as `module:Class`, where the module may lie in the current folder."""
    installed = entry_points(group=f"sandslam.{kind}s")
    if name in installed.names:
        return installed[name].load()
    if ":" not in name:
        known = ", ".join(sorted(installed.names))
        raise InputError(f"unknown {kind} {name!r}: choose from {known}, or name a class as module:Class")
    sys.path.append(here := str(Path.cwd()))
    try:
        return EntryPoint(name, name, kind).load()
    finally:
        sys.path[:] = [entry for entry in sys.path if entry is not here]
