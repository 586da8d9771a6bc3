"""Text reads the same however it was saved."""

import pytest

from didso.core.decoding import as_decoded, composed, decode, decode_stream

WIDE = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", *WIDE])
@pytest.mark.parametrize("text", ["café\r\nb\r", "привет", "ok 中"])
def test_each_encoding_whole_or_in_pieces(text, encoding, mark):
    data, clean = (mark + text).encode(encoding), text.replace("\r\n", "\n").replace("\r", "\n")
    assert decode(data) == "".join(decode_stream([data[:8], data[8:9], data[9:]])) == clean


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"caf\xe9", "café"),
        ("中文".encode("utf-16"), "中文"),
        (b"\xff\xfea\0b", "a\ufffd"),
        ("ok 😀".encode("utf-32-le"), "ok 😀"),
        (b"\0", "\0"),
        (b"\1", "\1"),
        (b"\0" * 8, "\0" * 8),
        (b"a\0bc", "a\0bc"),
        (b"one\0two and three", "one\0two and three"),
        (b"a\0\1\0" * 2, "a\1a\1"),
    ],
)
def test_doubtful_bytes(data, text):
    assert decode(data) == text


def test_nothing_decodes_to_nothing():
    assert list(decode_stream([])) == []


def test_accents_are_composed():
    assert as_decoded("\ufeffe\u0301\udcc3\udca9\r\n") == "éé\n"
    assert "".join(composed(["a" * 40 + "e", "\u0301b"])) == "a" * 40 + "éb"
