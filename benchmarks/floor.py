"""The least that a build can do: read each file, and write it atomically into another folder."""

import os
import sys


def copy_atomically(source: str, target: str) -> None:
    """The two may be the same."""
    for folder, _, names in os.walk(source):
        place = target + folder.removeprefix(source)
        os.makedirs(place, exist_ok=True)
        for name in names:
            with open(f"{folder}/{name}", "rb") as file, open(f"{place}/.tmp", "wb") as copy:
                copy.write(file.read())
            os.replace(f"{place}/.tmp", f"{place}/{name}")


if __name__ == "__main__":
    copy_atomically(*sys.argv[1:])
