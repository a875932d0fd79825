"""Giving a SQLite file's free pages back to the file system."""

import sqlite3

_INCREMENTAL = 2  # of `auto_vacuum`
_SPARE_PAGES = 256  # left for the next writes, so that the file does not shrink and grow by turns
_SLICE_PAGES = 500
_MOST_REWRITTEN_BYTES = 256 * 1024 * 1024  # a rewrite keeps other writers out, for a few seconds at this size


def shrink(db: sqlite3.Connection) -> bool:
    """Give back one slice of the free pages. Returns whether more may remain."""
    free, pages, page_bytes, mode = db.execute(
        "SELECT * FROM pragma_freelist_count, pragma_page_count, pragma_page_size, pragma_auto_vacuum"
    ).fetchone()
    if free <= _SPARE_PAGES:
        return False
    if mode == _INCREMENTAL:
        count = min(_SLICE_PAGES, free - _SPARE_PAGES)
        db.executescript(f"PRAGMA incremental_vacuum({count})")  # `execute` would stop after one page
        return True
    # A file from format 1 cannot shrink until it has been rewritten once, which happens whole or not at all.
    if free > pages / 4 and (pages - free) * page_bytes <= _MOST_REWRITTEN_BYTES:
        db.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
    return False
