"""The `simkit` command."""

import argparse
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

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
    options, others = parser.parse_known_args(arguments)
    try:
        return _lab(options.folder, others)
    except SimkitError as error:
        print(f"simkit: {error}", file=sys.stderr)
        return 1


def copy_notebooks(folder: Path) -> list[Path]:
    """Copy the notebooks and their files, never over one that exists. Returns the new ones."""
    package = Path(__file__).parent
    # A wheel carries them inside the package; a checkout has them beside it.
    source = (
        package / "notebooks" if (package / "notebooks").is_dir() else package.parent / "notebooks"
    )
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
