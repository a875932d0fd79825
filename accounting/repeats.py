"""Storing a run without the text that its thread, or the run itself, already holds.

A run's question and answers are also turns of its thread, and each member of a panel has the same system prompt. The
stored run leaves such text out, and says under `repeats` where to find it.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from conversation.turns import Turn

JsonObject = dict[str, Any]
Place = tuple[str | int, ...]  # the keys that lead to a value, from {"run": ..., "turns": {id: ...}}
Piece = str | tuple[int, int]  # some text, or where it starts and ends in the source

_SHORTEST = 200  # characters; saying where a shorter text is would save next to nothing
_HUNK_HEADER = re.compile(r"(^@@.*\n)", re.MULTILINE)  # a share of a large diff has some that the whole lacks


class Repeat(NamedTuple):
    """A value that was left out at `place`: the one at `source`, or a text made of pieces."""

    place: Place
    source: Place
    pieces: Sequence[Piece] = ()


def without_repeats(run: JsonObject, turns: Sequence[Turn]) -> JsonObject:
    """The stored form of a run's detail, given the turns that the run added to its thread."""
    originals = _Originals()
    for turn in turns:
        originals.add_all(turn.to_json(), ("turns", turn.id))
    stored: JsonObject = originals.leave_out(run, ("run",))
    return stored | {"repeats": originals.repeats}


def turns_needed(stored: JsonObject) -> set[int]:
    """The ids of the turns from which a stored run takes text."""
    return {source[1] for _, source, _ in stored.get("repeats", ()) if source[0] == "turns"}


def with_repeats(stored: JsonObject, turns: Mapping[int, JsonObject]) -> JsonObject:
    """Fill in what a stored run left out, in place, from the stored form of the turns that it needs."""
    root = {"run": stored, "turns": turns}
    for place, source, pieces in stored.pop("repeats", ()):
        value = _at(root, source)
        if pieces:
            value = "".join(piece if isinstance(piece, str) else value[slice(*piece)] for piece in pieces)
        _at(root, place[:-1])[place[-1]] = value
    return stored


def _at(value: Any, place: Sequence[str | int]) -> Any:
    for key in place:
        value = value[key]
    return value


class _Originals:
    """The values that are stored in full, and the repeats of them that were met so far."""

    def __init__(self) -> None:
        self._texts: dict[str, Place] = {}
        self._objects: dict[str, tuple[JsonObject, Place]] = {}  # turns and excerpts, by their text
        self.repeats: list[Repeat] = []

    def add_all(self, value: Any, place: Place) -> None:
        if isinstance(value, str):
            if len(value) >= _SHORTEST:
                self._texts.setdefault(value, place)
        elif isinstance(value, dict):
            if isinstance(value.get("text"), str):
                self._objects[value["text"]] = value, place
            for key, item in value.items():
                self.add_all(item, (*place, str(key)))
        elif isinstance(value, list):
            for position, item in enumerate(value):
                self.add_all(item, (*place, position))

    def leave_out(self, value: Any, place: Place) -> Any:
        """A copy of the value without what is stored elsewhere."""
        if isinstance(value, str):
            return None if len(value) >= _SHORTEST and self._is_repeat(value, place) else value
        if isinstance(value, list):
            return [self.leave_out(item, (*place, position)) for position, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        text = value.get("text")
        if isinstance(text, str) and text in self._objects and self._objects[text][0] == value:
            self.repeats.append(Repeat(place, self._objects[text][1]))
            return None
        # JSON turns every key into a string, so the place must name it as one.
        return {str(key): self.leave_out(item, (*place, str(key))) for key, item in value.items()}

    def _is_repeat(self, text: str, place: Place) -> bool:
        """Note where a long text is found, if it is. From now on it is found here."""
        if text in self._texts:
            self.repeats.append(Repeat(place, self._texts[text]))
            return True
        chunks = _HUNK_HEADER.split(text)
        longest = max(chunks, key=len)
        original = next((original for original in self._texts if longest in original), None)
        self._texts[text] = place
        if original is not None:
            self.repeats.append(Repeat(place, self._texts[original], _pieces(chunks, original)))
        return original is not None


def _pieces(chunks: Sequence[str], original: str) -> list[Piece]:
    """The chunks of a text, each as its place in the original if it is found there, in order."""
    pieces: list[Piece] = []
    end = 0
    for chunk in filter(None, chunks):
        if pieces and isinstance(pieces[-1], tuple) and original.startswith(chunk, end):
            end += len(chunk)
            pieces[-1] = pieces[-1][0], end
        elif not _HUNK_HEADER.match(chunk) and (start := original.find(chunk, end)) >= 0:
            end = start + len(chunk)
            pieces.append((start, end))
        else:
            pieces.append(chunk)
    return pieces
