"""Reads files that people made: bytes, text however it was saved, and JSON or YAML as plain data.

Every fault is a SimkitError that starts with the file's name. Nothing in a file is executed.
"""

import codecs
import contextlib
import json
import os
import re
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from simkit.common import formats
from simkit.common.errors import SimkitError, brief

PathLike = str | os.PathLike[str]

MAX_DEPTH = 100  # Of lists and mappings inside each other.
_ALIAS_ALLOWANCE = 200_000  # Values that YAML aliases may add beyond one for each character.
# Not cp1250: with that on the list, "Genève" is taken for Czech.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"),
    *("utf-32-be", "cp1252", "cp1251", "koi8-r", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp874", "cp932", "euc-jp", "cp949", "gb18030", "big5"),
)
# A table's few names must not drown in its numbers, so the guess is made with those blanked out.
_FIGURES_AS_SPACES = bytes.maketrans(b"0123456789.,;-=\t\r\n\x1a\x1b", b" " * 20)


def as_path(path: Any) -> Path:
    """`path` as a Path, with `~` expanded."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str) or not text or "\0" in text:
        raise SimkitError(f"path must be the name of a file, not {brief(path)}")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (pathlib raises on "~draft.gpx")


def path_inside(folder: Path, written: str, start: Path | None = None) -> Path:
    """Where a path written in a file leads from `start`, if that is inside `folder`.

    `start` is `folder` unless given. Either slash separates, and links are followed.
    """
    relative = PureWindowsPath(written)
    if written and "\0" not in written and not relative.anchor:
        with contextlib.suppress(UnicodeError):
            path = Path(os.path.realpath((start or folder).joinpath(*relative.parts)))
            if path.is_relative_to(os.path.realpath(folder)):
                return path
    raise SimkitError(
        f"{brief(written)} is not a relative path that stays inside the folder {folder}; "
        "copy the file there"
    )


def file_status(path: Path) -> os.stat_result:
    """The size and times of an ordinary file."""
    with _explained(path):
        status = path.stat()
    if not stat.S_ISREG(status.st_mode):  # Reading a pipe or a device might never end.
        raise SimkitError(f"{path}: is {'a folder' if path.is_dir() else 'not a file'}")
    return status


def read_bytes(path: Path, limit_bytes: int) -> bytes:
    """The whole of an ordinary file, refused unread if it is larger than `limit_bytes`."""
    if (size := file_status(path).st_size) > limit_bytes:
        raise SimkitError(
            f"{path.name}: is too large, {size:,} bytes; the limit is {limit_bytes:,}"
        )
    with _explained(path):
        return path.read_bytes()


def first_bytes(path: Path) -> bytes:
    """Enough of a file to tell its kind. There are none if it is no file, or cannot be read."""
    with contextlib.suppress(OSError, UnicodeError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(formats.HEAD_BYTES)
    return b""


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise SimkitError(f"{path}: no such file") from None
    except (OSError, UnicodeError) as error:
        raise SimkitError(f"{path}: cannot be read: {getattr(error, 'strerror', error)}") from None


def encoding_of(data: bytes) -> str:
    """Python's name for the encoding of the bytes `data`. Unless it is Unicode, that is a guess.

    >>> encoding_of("Тверь,56.8,35.9".encode("cp1251"))
    'cp1251'
    """
    import chardet

    found = chardet.detect(
        data.translate(_FIGURES_AS_SPACES),
        max_bytes=len(data) + 1,
        include_encodings=_ENCODINGS,
        prefer_superset=True,
        compat_names=False,
    )
    return found["encoding"] or "utf-8"  # None for binary data, which `decode_text` refuses.


def checked_encoding(encoding: Any) -> str | None:
    """Python's own name for `encoding`, if it is one of text. None stays None."""
    if encoding is None:
        return None
    try:
        b"    ".decode(encoding, "ignore")
        return codecs.lookup(encoding).name
    except (LookupError, TypeError, ValueError):
        raise SimkitError(
            f'encoding must be a name such as "cp1251" or "shift_jis", not {brief(encoding)}'
        ) from None


def decode_text(data: bytes, name: str, encoding: str | None = None) -> str:
    """The bytes `data` as text whose lines end in \\n. Messages start with `name`.

    Without an `encoding` it is detected: see `encoding_of`.
    """
    if kind := formats.of_bytes(data):
        raise formats.refusal(name, kind)
    used = encoding or encoding_of(data)
    is_strict = encoding or used.startswith(("utf-16", "utf-32"))
    try:
        text = data.removeprefix(codecs.BOM_UTF8).decode(used, "strict" if is_strict else "replace")
    except UnicodeError as error:
        fault = f"is not valid {used}" if encoding else "is damaged or cut short"
        raise SimkitError(f"{name}: {fault} at byte {getattr(error, 'start', 0):,}") from None
    text = text.lstrip("\ufeff").rstrip("\0\x1a")  # Padding, and DOS's end-of-file mark.
    if "\0" in text:
        raise SimkitError(f"{name}: is binary data of a kind that is not read; export it as text")
    if not text or text.isspace():
        raise SimkitError(f"{name}: is empty")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, limit_bytes: int, encoding: str | None = None) -> str:
    """The file at `path`, of at most `limit_bytes`, in `encoding` or in the one detected."""
    return decode_text(read_bytes(path, limit_bytes), path.name, encoding)


def read_document(path: Path, limit_bytes: int) -> Any:
    """A JSON or YAML file as plain data. With an unknown suffix, its first character decides."""
    text, suffix = read_text(path, limit_bytes), path.suffix.lower()
    is_json = suffix.endswith("json") or (
        suffix not in (".yaml", ".yml") and text.lstrip()[0] in "{["
    )
    return (parse_json if is_json else parse_yaml)(text, path.name)


def place(steps: Iterable[Any]) -> str:
    """("entities", 3, "name") as `entities[3].name`."""
    text = "".join(f"[{step}]" if isinstance(step, int) else f".{step!s:.60}" for step in steps)
    return text.removeprefix(".") or "the top level"


class _Repeats(dict[str, Any]):
    """Stands for a JSON object in which a key came twice, until its place is known."""


def parse_json(text: str, name: str) -> Any:
    """Strict JSON, except that NaN and Infinity come through, for the caller to refuse by name."""

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        made = dict(pairs)
        if len(made) == len(pairs):
            return made
        return _Repeats(key=Counter(key for key, _ in pairs).most_common(1)[0][0])

    def check(value: Any, steps: tuple[Any, ...]) -> None:
        if isinstance(value, _Repeats):
            raise SimkitError(f"{name}: {place((*steps, value['key']))}: is given twice")
        if len(steps) >= MAX_DEPTH:
            raise RecursionError
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(item, dict | list):
                check(item, (*steps, step))

    try:
        data = json.loads(text, object_pairs_hook=mapping)
        if isinstance(data, dict | list):
            check(data, ())
    except RecursionError:
        raise SimkitError(f"{name}: is nested more than {MAX_DEPTH} deep") from None
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise SimkitError(f"{name}: {where}: {_json_fault(text, error)}") from None
    except SimkitError:
        raise
    except ValueError:
        raise SimkitError(f"{name}: holds a number with thousands of digits") from None
    return data


def _json_fault(text: str, error: json.JSONDecodeError) -> str:
    before, rest = text[: error.pos].rstrip(), text[error.pos :].strip()
    if not rest or error.msg.startswith("Unterminated"):
        return "the JSON ends too soon; the file may be cut short"
    if rest.startswith(("//", "/*", "#")):
        return "JSON allows no comments"
    if (rest[0] in "]}" and before.endswith(",")) or "trailing comma" in error.msg:
        return "JSON allows no comma after the last item"
    if rest[0] in "'\u2018\u2019\u201c\u201d":
        return 'JSON needs straight double quotes (")'
    if error.msg == "Extra data":
        return "more follows the end of the JSON; a file holds one document"
    return f"not valid JSON at {brief(rest[:20])}: {error.msg.removesuffix(' at').lower()}"


def parse_yaml(text: str, name: str) -> Any:
    """One YAML document, read by the rules of YAML 1.2: `1e12` is a number, `no` is text.

    Keys are always text. Aliases and `<<` work, within a bound on what they expand to.
    """
    from ruamel.yaml import YAML
    from ruamel.yaml.error import MarkedYAMLError, YAMLError

    # Text pasted from a web page has no-break spaces, which YAML would take as part of a key.
    text = _SEPARATOR.sub(lambda found: " " * len(found[0]), text)
    yaml = YAML(typ="safe", pure=True)  # The compiled parser crashes on deep nesting.
    try:
        documents = [node for node in yaml.compose_all(text) if node.value != ""]
        if not documents:
            raise SimkitError(f"{name}: is empty")
        if len(documents) > 1:
            raise _yaml_fault(name, documents[1], "a second document starts; a file holds one")
        _make_plain(documents[0], name, len(text) + _ALIAS_ALLOWANCE)
        return yaml.constructor.construct_document(documents[0])
    except RecursionError:
        raise SimkitError(f"{name}: is nested more than {MAX_DEPTH} deep") from None
    except MarkedYAMLError as error:
        mark = error.problem_mark
        fault = "indent with spaces, not tabs" if "'\\t'" in error.problem else error.problem
        where = f"line {mark.line + 1}, column {mark.column + 1}"
        raise SimkitError(f"{name}: {where}: not valid YAML: {fault}") from None
    except SimkitError:
        raise
    except (YAMLError, ValueError, KeyError, AssertionError) as error:
        raise SimkitError(f"{name}: not valid YAML: {str(error).splitlines()[0]:.200}") from None


# Those no-break spaces, and tabs that do not indent, which YAML allows and this parser does not.
_SEPARATOR = re.compile(r"(?:^|(?<=[-:,{\[])) *+\xa0[ \xa0]*|(?<=\S) *+\t[ \t]*|^[ \t]++$", re.M)
_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = ("str", "int", "float", "bool", "null", "map", "seq", "merge")


def _make_plain(document: Any, name: str, max_values: int) -> None:
    """Makes keys and dates text. Refuses other tags, and aliases that expand past `max_values`."""
    pending = [(document, 0)]
    while pending:
        node, depth = pending.pop()
        if node.tag in (f"{_TAG}timestamp", f"{_TAG}value"):
            node.tag = f"{_TAG}str"
        if node.tag.removeprefix(_TAG) not in _PLAIN_TAGS:
            fault = f"the tag {brief(node.tag)} is not allowed; use plain data"
            raise _yaml_fault(name, node, fault)
        if depth > MAX_DEPTH:
            raise _yaml_fault(name, node, f"is nested more than {MAX_DEPTH} deep")
        inside = node.value if node.id == "sequence" else []
        keys = set()
        for key, value in node.value if node.id == "mapping" else ():
            if key.id != "scalar":
                raise _yaml_fault(name, key, "a key must be plain text")
            if key.value in keys:
                raise _yaml_fault(name, key, f"{brief(key.value)} is given twice")
            if key.value != "<<":
                key.tag = f"{_TAG}str"
            keys.add(key.value)
            inside.append(value)
        if (max_values := max_values - len(inside)) < 0:
            raise _yaml_fault(name, node, "its aliases expand to too much data")
        pending += [(each, depth + 1) for each in inside]


def _yaml_fault(name: str, node: Any, message: str) -> SimkitError:
    return SimkitError(f"{name}: line {node.start_mark.line + 1}: {message}")
