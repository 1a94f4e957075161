"""Settings from presets, YAML files and overrides."""

import difflib
import io
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import ValidationError
from ruamel.yaml import YAML

from sandslam.errors import InputError
from sandslam.io.text import SMALL_FILE_MB, read_text
from sandslam.io.yaml_text import parse_yaml
from sandslam.settings import Settings

Config: TypeAlias = str | Path | Mapping[str, Any] | Settings | None


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("sandslam.configs"))).glob("*.yaml"))}


def preset_summary(path: Path) -> str:
    """The comment that a preset begins with."""
    return " ".join(line.removeprefix("# ") for line in read_text(path, SMALL_FILE_MB).splitlines() if line[:1] == "#")


def load_settings(config: Config = None, overrides: Mapping[str, object] | None = None) -> Settings:
    """The defaults, changed by a preset, a file or a mapping, and then by overrides with dotted keys."""
    if isinstance(config, str | Path):
        path = presets().get(config, Path(config)) if isinstance(config, str) else config
        if not path.exists():
            raise InputError(f"{config}: no such file, and not a preset ({', '.join(presets())})")
        settings = _changed(Settings(), parse_yaml(read_text(path, SMALL_FILE_MB), str(path)) or {}, f"{path}: ")
    else:
        settings = config if isinstance(config, Settings) else _changed(Settings(), config or {}, "")
    return _changed(settings, overrides or {}, "")


def parse_assignments(assignments: Iterable[str]) -> dict[str, object]:
    """`key=value` texts -> overrides. Values stay text for the settings' own types to read, where they have any."""
    overrides: dict[str, object] = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set {assignment}: expected key=value, such as adjustment.window=8")
        overrides[key] = parse_yaml(value, f"--set {key}") if key.startswith("frontend_options") else value
    return overrides


def to_yaml(settings: Settings) -> str:
    text = io.StringIO()
    YAML().dump(settings.model_dump(mode="json"), text)
    return text.getvalue()


def dotted_names(values: Mapping[str, Any]) -> list[str]:
    """Every key of a dump of settings, those in sections as `section.key`."""
    return [
        name
        for key, value in values.items()
        for name in ([f"{key}.{inner}" for inner in value] if isinstance(value, dict) and value else [key])
    ]


def _changed(settings: Settings, changes: object, place: str) -> Settings:
    if not isinstance(changes, Mapping):
        raise InputError(f"{place}settings must be `key: value` pairs")
    values = settings.model_dump()
    for dotted, value in changes.items():
        key, dot, inner = str(dotted).partition(".")
        if isinstance(values.get(key), dict) and (dot or isinstance(value, Mapping | None)):
            values[key] |= {inner: value} if dot else value or {}
        else:
            values[str(dotted)] = value
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        name = ".".join(map(str, fault["loc"]))
        if fault["type"] != "extra_forbidden":
            raise InputError(f"{place}setting {name}: {fault['msg'].lower()}") from error
        known = dotted_names(settings.model_dump())
        in_another_section = [each for each in known if each.endswith(f".{fault['loc'][-1]}")]
        close = in_another_section or difflib.get_close_matches(name, known)
        hint = f": did you mean {close[0]}?" if close else ""
        raise InputError(f"{place}unknown setting {name!r}{hint}") from error
