"""Becomes the ddptop that was installed with this package, for when its folder is not on PATH."""

import os
import signal
import sys
from importlib import metadata
from pathlib import Path

SITE = Path(__file__).absolute().parent.parent


def candidates():
    # pip install --target moves the scripts here after it has recorded where they are.
    yield SITE / "bin" / "ddptop"
    for distribution in metadata.distributions(name="ddptop", path=[str(SITE)]):
        for file in distribution.files or []:
            if file.name == "ddptop":
                yield Path(file.locate())


def given_environment():
    # In the C locale Python sets LC_CTYPE, which would make ddptop draw in UTF-8 on any terminal.
    entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    pairs = (entry.partition(b"=") for entry in entries)
    return {name: value for name, _, value in pairs if name}


def main():
    binary = next((path for path in candidates() if path.is_file()), None)
    if binary is None:
        sys.exit(f"ddptop: the program that belongs to {SITE / 'ddptop'} is missing. Install the wheel again, with --upgrade.")
    # Python ignores these, and what is ignored stays so across exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(binary, [binary, *sys.argv[1:]], given_environment())
    except OSError as error:
        sys.exit(f"ddptop: {error}")


if __name__ == "__main__":
    main()
