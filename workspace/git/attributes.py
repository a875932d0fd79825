"""What `.gitattributes` says of a file, as far as a review cares."""

import os
from typing import NamedTuple

ATTRIBUTES_FILE = ".gitattributes"
CHECK_ATTR = ("check-attr", "-z", "--stdin", "linguist-generated", "linguist-vendored", "filter")

_FLAGS = {"set": True, "true": True, "unset": False, "false": False}


class Attributes(NamedTuple):
    """None means that nothing is said either way."""

    generated: bool | None = None
    vendored: bool | None = None
    filter_name: str = ""


def parse_attributes(output: bytes) -> list[Attributes]:
    """Read the output of `CHECK_ATTR`: one entry for each path that it was given, in order."""
    values = [os.fsdecode(field) for field in output.split(b"\0")[2::3]]
    return [
        Attributes(_FLAGS.get(generated), _FLAGS.get(vendored), filter_name)
        for generated, vendored, filter_name in zip(values[0::3], values[1::3], values[2::3], strict=True)
    ]
