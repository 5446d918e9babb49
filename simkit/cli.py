"""The `simkit` command."""

import argparse
import csv
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from simkit.doctor import examine
from simkit.errors import SimkitError

FIRST_NOTEBOOK = "00_drive.ipynb"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="simkit", description="Large-world coordinates in Jupyter."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    lab = commands.add_parser(
        "lab",
        help="copy the notebooks to a folder and open them in JupyterLab",
        epilog="Other options, such as --port=8899 or --no-browser, go to JupyterLab.",
        allow_abbrev=False,
    )
    lab.add_argument("folder", nargs="?", type=Path, default=Path("simkit-notebooks"))
    commands.add_parser("doctor", help="check the installation, and name the cure for any fault")
    mark = commands.add_parser("mark", help="run handed-in notebooks, and print their marks as CSV")
    mark.add_argument("notebooks", nargs="+", type=Path)
    options, others = parser.parse_known_args(arguments)
    if others and options.command != "lab":
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    try:
        if options.command == "lab":
            return _lab(options.folder, others)
        return _doctor() if options.command == "doctor" else _mark(options.notebooks)
    except SimkitError as error:
        print(f"simkit: {error}", file=sys.stderr)
        return 1


def copy_notebooks(folder: Path) -> list[Path]:
    """Copy the notebooks and their files, never over one that exists. Returns the new ones."""
    source = _notebooks()
    copied = []
    try:
        for original in sorted(source.rglob("*")):
            name = original.relative_to(source)
            hidden = any(part.startswith((".", "__")) for part in name.parts)
            target = folder / name
            if original.is_file() and not hidden and not (target.exists() or target.is_symlink()):
                target.parent.mkdir(parents=True, exist_ok=True)
                # The contents only: a copy of a read-only install must be writable.
                copied.append(shutil.copyfile(original, target))
    except OSError as error:
        raise SimkitError(f"cannot put the notebooks in {folder}: {error.strerror}") from None
    return copied


def _lab(folder: Path, jupyter_options: list[str]) -> int:
    from jupyterlab.labapp import LabApp

    folder = folder.expanduser().resolve()
    print(f"{len(copy_notebooks(folder))} files copied to {folder}", flush=True)
    LabApp.launch_instance(
        [
            f"--ServerApp.root_dir={folder}",
            f"--LabApp.default_url=/lab/tree/{FIRST_NOTEBOOK}",
            *jupyter_options,
        ]
    )
    return 0


def _notebooks() -> Path:
    """A wheel carries them inside the package; a checkout has them beside it."""
    inside = Path(__file__).parent / "notebooks"
    return inside if inside.is_dir() else inside.parents[1] / "notebooks"


def _doctor() -> int:
    faults = 0
    for what, cure in examine():
        print(f"FAULT  {what}\n       cure: {cure}" if cure else f"ok     {what}", flush=True)
        faults += bool(cure)
    print(
        f"Faults found: {faults}." if faults else "All is well. The view itself checks for WebGL."
    )
    return 1 if faults else 0


def _mark(notebooks: list[Path]) -> int:
    from simkit.course import exercises
    from simkit.course.marking import mark

    names = [name for lesson in exercises().values() for name in lesson]
    sheet, unread = csv.writer(sys.stdout, lineterminator="\n"), 0
    sheet.writerow(["notebook", "passed", *names])
    for path in notebooks:
        try:
            marks = mark(path, _notebooks() / "data")
        except SimkitError as error:  # One bad file must not cost the others their marks.
            print(f"simkit: {error}", file=sys.stderr)
            unread += 1
            continue
        row = [marks.get(name, "") for name in names]
        # A spreadsheet would run a name such as "=A1" as a formula.
        label = str(path) if str(path)[0] not in "=+-@\t\r" else f"./{path}"
        sheet.writerow([label, row.count("passed"), *row])
    return 1 if unread else 0
