"""A calibration file of any syntax, as nested names and numbers."""

import configparser
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from sandslam.arrays import Array
from sandslam.errors import InputError
from sandslam.geometry.rectification import Size
from sandslam.io.yaml_text import DEEPEST, parse_yaml


class Document:
    """Names go by their letters and digits alone, in any case."""

    def __init__(self, values: object, prefix: str = "") -> None:
        if not isinstance(values, Mapping):
            raise InputError(f"{prefix.rstrip('.') or 'it'} does not hold `name: value` pairs")
        self.values, self._prefix = {_plain(name): value for name, value in values.items()}, prefix

    def __contains__(self, name: str) -> bool:
        return self.values.get(_plain(name)) is not None

    def first(self, *names: str) -> str | None:
        return next((name for name in names if name in self), None)

    def section(self, name: str) -> "Document":
        return Document(self._value(name), f"{self._prefix}{name}.")

    def text(self, name: str, default: str = "") -> str:
        return str(self._value(name)).strip().lower() if name in self else default

    def number(self, name: str, default: float | None = None) -> float:
        return float(self.matrix(name, 1)[0]) if default is None or name in self else default

    def matrix(self, name: str, *shape: int) -> Array:
        """From a flat or nested list, or OpenCV's rows, cols and data. With no shape, a vector of any length."""
        value = self._value(name)
        value = value.get("data") if isinstance(value, Mapping) else value
        try:
            numbers = np.array(value.split() if isinstance(value, str) else value, np.float64).ravel()
        except (ValueError, TypeError, OverflowError):
            raise InputError(
                f"{self._prefix}{name} is not numbers, with a point for decimals: {str(value)[:40]}"
            ) from None
        if shape and len(numbers) != np.prod(shape):
            raise InputError(f"{self._prefix}{name} has {len(numbers)} numbers instead of {np.prod(shape)}")
        if not np.all(np.abs(numbers) < 1e12):
            raise InputError(f"{self._prefix}{name} holds NaN, infinity or nothing")
        return numbers.reshape(shape or -1)

    def size(self, *names: str) -> Size | None:
        """From one name with two numbers, or from two names; None if they are not there."""
        if not all(name in self for name in names):
            return None
        width, height = np.concatenate([self.matrix(name, 2 // len(names)) for name in names])
        return round(width), round(height)

    def _value(self, name: str) -> Any:
        if name not in self:
            raise InputError(f"has no {self._prefix}{name}")
        return self.values[_plain(name)]


def parse_document(text: str, path: Path) -> Document:
    if text.lstrip().startswith("<"):
        values = _from_xml(text, path)
    elif re.search(r"^\s*\[(STEREO|LEFT_CAM\w+)\]", text, re.MULTILINE | re.IGNORECASE):
        values = _from_ini(text, path)
    else:
        values = parse_yaml(_as_standard_yaml(text), str(path))
    if not isinstance(values, Mapping):
        raise InputError(f"{path}: is not a calibration: it holds no `name: value` pairs")
    return Document(values)


def _plain(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name)).lower()


def _as_standard_yaml(text: str) -> str:
    """OpenCV's dialect has its own directive and tag, and lets a value touch its colon."""
    text = re.sub(r"^\s*%YAML.*|!!opencv-\w+", "", text.replace("\t", "    "), flags=re.MULTILINE)
    return re.sub(r"^( *[\w.]+):(?=\S)", r"\1: ", text, flags=re.MULTILINE)


def _from_xml(text: str, path: Path) -> object:
    def value(element: ElementTree.Element, depth: int) -> object:
        if depth > DEEPEST:
            raise InputError(f"{path}: is past the limit of {DEEPEST} levels")
        return {child.tag: value(child, depth + 1) for child in element} or element.text

    if "<!DOCTYPE" in text:
        raise InputError(f"{path}: has a DOCTYPE, which OpenCV never writes")
    try:
        return value(ElementTree.fromstring(text.strip()), 0)
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: not valid XML: {error}") from error


def _from_ini(text: str, path: Path) -> object:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        parser.read_string("\n".join(line.strip() for line in text.splitlines()), path.name)
    except configparser.Error as error:
        raise InputError(f"{path}: not a valid ZED file: {error.message}") from error
    return {name: dict(parser[name]) for name in parser.sections()}
