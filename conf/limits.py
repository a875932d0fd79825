"""Hard limits on what a call may bring."""

from typing import Final

MIB: Final = 1024 * 1024

PROMPT_CHARS: Final = 2_000_000
FILE_BYTES: Final = 10 * MIB
FOLDER_FILES: Final = 5_000
CALL_FILE_BYTES: Final = 32 * MIB
IMAGE_BYTES: Final = 50 * MIB
IMAGE_PIXELS: Final = 100_000_000
IMAGES: Final = 20
PANEL_MEMBERS: Final = 16
NESTING: Final = 64
MESSAGE_CHARS: Final = 100_000
NOTES: Final = 1_000  # of one agent
NOTES_CHARS: Final = 10_000_000
ANSWER_CHARS: Final = 4_000_000
REQUEST_BYTES: Final = 32 * MIB

GIT_SECONDS: Final = 120
GIT_LISTING_SECONDS: Final = 60  # for asking which files git ignores
GIT_OUTPUT_BYTES: Final = 32 * MIB
