"""Finds the files that `--snapshot` names, and skips those that are not dumps."""

import json
import mmap
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec
import yaml

from autoscaler.kube.dumps.collector import Collector
from autoscaler.kube.dumps.saved import Dump
from autoscaler.kube.dumps.yaml_documents import yaml_as_json
from autoscaler.model.collector import long_lived
from autoscaler.model.errors import InputError

MOST_BYTES = 4 * 2**30
MOST_YAML_BYTES = 2**30

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml")
_HEAD = 4096
_STARTS_AS_JSON = re.compile(rb"\s*[{\[]")
# Flow-style YAML looks like JSON at first. It is hand-written, so only small files are retried as YAML.
_MOST_FLOW_YAML_BYTES = 2**22
_DUMP_KEY = re.compile(r"""\b(apiVersion|kind|items|metadata)["']?\s*:""")
_DUMP_START = re.compile(r"""\W*(apiVersion|kind|items)["']?\s*:""")
_HOW_TO_DUMP = "make one with `autoscaler snapshot` or `kubectl get nodes,pods -A -o json`"


class _SyntaxError(ValueError):
    """The file is neither JSON nor YAML."""


@long_lived()
def read_dumps(
    paths: Iterable[Path | str], own_namespace: str | None = None, with_specs: bool = False
) -> Dump:
    """Each path is a file, a folder tree or `-`. Raises InputError.

    `own_namespace` chooses among the state and pause ConfigMaps of several installations.
    """
    collector = Collector(own_namespace, with_specs)
    try:
        for path in dict.fromkeys(map(Path, paths)):
            _add_path(collector, path)
        return collector.finish()
    except OSError as error:
        raise InputError(f"{error.filename or 'a dump'} cannot be read: {error.strerror}") from error


def _add_path(collector: Collector, path: Path) -> None:
    before = collector.recognized
    source = "standard input" if path == Path("-") else str(path)
    if path == Path("-"):
        _add_file(collector, source, sys.stdin.buffer)
    elif path.is_dir():
        for found in _files_under(path):
            _add_found(collector, found)
    else:
        with path.open("rb") as file:
            _add_file(collector, source, file)
    if collector.recognized == before:
        raise InputError(f"{source} holds no Kubernetes objects, so it is not a dump; {_HOW_TO_DUMP}")


def _files_under(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    visited = set()
    for parent, folders, files in os.walk(folder, onerror=fail, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))


def _add_found(collector: Collector, path: Path) -> None:
    named_as_dump = path.suffix.lower() in _SUFFIXES
    if not path.is_file():
        if named_as_dump:
            collector.warnings[f"{path}: skipped, since it is not a regular file"] = None
        return
    with path.open("rb") as file:
        head = file.read(_HEAD)
        start = head.decode(json.detect_encoding(head), "replace")
        file.seek(0)
        if not named_as_dump:
            if _DUMP_START.match(start):
                collector.warnings[f"{path}: skipped, since its name does not end in .json or .yaml"] = None
        elif not start.strip():
            collector.warnings[f"{path}: skipped, since it is empty"] = None
        else:
            try:
                _add_file(collector, str(path), file)
            except InputError as error:
                if not isinstance(error.__cause__, _SyntaxError) or _DUMP_KEY.search(start):
                    raise
                collector.warnings[f"{error}; skipped, since it does not look like a dump"] = None


def _add_file(collector: Collector, source: str, file: BinaryIO) -> None:
    try:
        _add_text(collector, source, _contents(file))
    except RecursionError as error:
        raise InputError(f"{source}: values are nested too deeply") from error
    except ValueError as error:
        raise InputError(f"{source}: {error}") from error


def _contents(file: BinaryIO) -> memoryview:
    too_large = ValueError(f"it is larger than {MOST_BYTES // 2**30} GiB; split it into several files")
    if file is not getattr(sys.stdin, "buffer", None) and (size := os.fstat(file.fileno()).st_size):
        if size > MOST_BYTES:
            raise too_large
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    streamed = bytearray()
    while chunk := file.read(2**20):
        streamed += chunk
        if len(streamed) > MOST_BYTES:
            raise too_large
    return memoryview(streamed)


def _add_text(collector: Collector, source: str, text: memoryview) -> None:
    encoding = json.detect_encoding(bytes(text[:4]))
    if encoding != "utf-8":
        text = memoryview(str(text, encoding).encode())
    if not _STARTS_AS_JSON.match(text):
        collector.add_json(source, _from_yaml(text))
        return
    try:
        collector.add_json(source, text)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError as error:
        problem = _SyntaxError(_json_problem(error, text))
        if len(text) > _MOST_FLOW_YAML_BYTES:
            raise problem from error
        try:
            converted = _from_yaml(text)
        except _SyntaxError:
            raise problem from error
        collector.add_json(source, converted)


def _from_yaml(text: memoryview) -> bytes:
    if len(text) > MOST_YAML_BYTES:
        raise ValueError(f"it is more than {MOST_YAML_BYTES // 2**30} GiB of YAML; dump with -o json instead")
    try:
        return b"\n".join(yaml_as_json(bytes(text)))
    except yaml.MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise _SyntaxError(f"{where}cannot be read as YAML or JSON: {error.problem}") from error
    except yaml.reader.ReaderError as error:
        raise _SyntaxError(
            f"it is not UTF-8 or UTF-16 text: {error.reason} at byte {error.position}"
        ) from error


def _json_problem(error: msgspec.DecodeError, text: memoryview) -> str:
    position = re.search(r" \(byte (\d+)\)$", str(error))
    if position is None:
        return f"the JSON is cut short or damaged: {error}"
    line = bytes(text[: int(position[1])]).count(b"\n") + 1
    return f"line {line}: {str(error).removesuffix(position[0])}"
