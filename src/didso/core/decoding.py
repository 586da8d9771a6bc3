"""Bytes as text, however it was saved: BOMs, UTF-16, Windows-1252 and any line ending."""

from __future__ import annotations

import codecs
import contextlib
import io
import unicodedata
from collections.abc import Iterable, Iterator

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_LONGEST_LETTER = 32
"""A letter and its combining marks, in characters."""
_FALLBACK = "didso-windows-1252"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_FALLBACK, _as_windows_1252)


def _encoding(head: bytes) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    # With no mark, UTF-16 shows by a zero in every other byte of Latin text.
    even, odd = head[0:512:2], head[1:512:2]
    if odd and 0 not in even and odd.count(0) * 2 > len(odd):
        return "utf-16-le"
    if odd and 0 not in odd and even.count(0) * 2 > len(even):
        return "utf-16-be"
    return "utf-8-sig"


def decode_stream(chunks: Iterable[bytes]) -> Iterator[str]:
    """Text in pieces, with every line ending as a line feed."""
    decoder = None
    for chunk in chunks:
        if decoder is None:
            encoding = _encoding(chunk)
            errors = _FALLBACK if encoding == "utf-8-sig" else "replace"
            characters = codecs.getincrementaldecoder(encoding)(errors)
            decoder = io.IncrementalNewlineDecoder(characters, translate=True)
        yield decoder.decode(chunk)
    if decoder is not None:
        yield decoder.decode(b"", final=True)


def decode(data: bytes) -> str:
    """All of it at once."""
    return "".join(decode_stream([data]))


def as_decoded(text: str) -> str:
    """Text as it would read after being saved and decoded, with its accents composed."""
    if not text.isascii():
        # In an ASCII locale, a command line's UTF-8 arrives as surrogates.
        with contextlib.suppress(UnicodeError):
            text = text.encode(errors="surrogateescape").decode()
        text = unicodedata.normalize("NFC", text.removeprefix("\ufeff"))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def composed(pieces: Iterable[str]) -> Iterator[str]:
    """The same text with its accents composed, also where a piece ends before one."""
    held = ""
    for piece in pieces:
        text = unicodedata.normalize("NFC", held + piece)
        yield text[:-_LONGEST_LETTER]
        held = text[-_LONGEST_LETTER:]
    yield held
