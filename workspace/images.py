"""Images: checked, turned upright and scaled to what providers take."""

import base64
import binascii
import io
from typing import NamedTuple

from conf import limits
from workspace.file_access import FileAccess
from workspace.reading import UnreadableError, read_bytes

_LONG_EDGE = 2000  # Anthropic's limit for a request with many images; other vendors scale down to about this
_MOST_BYTES = 3 * limits.MIB  # under 5 MB once in base64
_READABLE = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")


class Picture(NamedTuple):
    """An image that is ready to be sent."""

    name: str
    media_type: str
    base64: str
    scaled: bool = False


def image_name(source: str) -> str:
    return f"{source[:30]}..." if source.startswith("data:") else source


def load_image(source: str, access: FileAccess, most_bytes: int | None = None) -> Picture:
    """Read a path or a data URL, as a PNG or JPEG that providers take. Raises UnreadableError. This blocks."""
    from PIL import Image, ImageOps

    most_bytes = min(most_bytes or _MOST_BYTES, _MOST_BYTES)
    inline = source.startswith("data:")
    raw = _decode_data_url(source) if inline else read_bytes(access.locate(source), access, limits.IMAGE_BYTES)
    try:
        with Image.open(io.BytesIO(raw), formats=_READABLE) as opened:
            if opened.width * opened.height > limits.IMAGE_PIXELS:
                raise UnreadableError(f"over {limits.IMAGE_PIXELS // 10**6} megapixels; scale it down")
            size = opened.size
            kind = "JPEG" if opened.format in ("JPEG", "MPO") else "PNG"
            opened.thumbnail((_LONG_EDGE, _LONG_EDGE))
            image = ImageOps.exif_transpose(opened)
            # Encoding afresh also leaves EXIF data, such as a location, at home.
            image = image.convert("RGBA" if kind == "PNG" and image.has_transparency_data else "RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UnreadableError(f"not a readable image; use one of {', '.join(_READABLE)}") from error
    while True:
        encoded = io.BytesIO()
        image.save(encoded, kind, quality=88)
        if encoded.tell() <= most_bytes or max(image.size) <= 64:
            break
        if kind == "JPEG":
            image.thumbnail((max(image.size) * 3 // 4,) * 2)
        kind = "JPEG"
        image = image.convert("RGB")
    data = base64.b64encode(encoded.getvalue()).decode()
    return Picture(image_name(source), f"image/{kind.lower()}", data, max(image.size) < max(size))


def _decode_data_url(url: str) -> bytes:
    if len(url) > limits.IMAGE_BYTES * 4 // 3:
        raise UnreadableError(f"larger than {limits.IMAGE_BYTES // limits.MIB} MiB; scale it down")
    try:
        return base64.b64decode(url.partition(",")[2] + "==")
    except (binascii.Error, ValueError):
        raise UnreadableError("not a base64 data URL") from None
