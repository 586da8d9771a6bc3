"""Secrets go, and the text that claims are judged on stays."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from didso.runs.redaction import redact

KEY = "s3cr3t-V4lue"


@pytest.mark.parametrize(
    "text",
    [
        f"export API_KEY={KEY}",
        f"DB_PASSWORD='{KEY}' make",
        f'{{"client_secret": "{KEY}"}}',
        f'"{{\\"token\\": \\"{KEY}\\"}}"',
        f"password: {KEY}",
        f"curl -H 'Authorization: Bearer {KEY}' x",
        f"curl -s -u me:{KEY} x",
        f"mysql -u me -p{KEY} db",
        f"login --password {KEY}",
        f"https://a.example/?access_token={KEY}&page=2",
        f"postgresql://me:{KEY}@db/x",
        f"Cookie: theme=dark; id={KEY}",
        f"-----BEGIN RSA PRIVATE KEY-----\n{KEY}\n-----END RSA PRIVATE KEY-----",
        f"use sk-proj-{KEY}0123456789",
    ],
)
def test_a_secret_is_told_by_its_name_or_shape(text):
    assert KEY not in redact(text, {})


@pytest.mark.parametrize(
    "text",
    [
        "tests/test_token.py::test_password PASSED\n=== 3 passed in 0.1s ===",
        "--- PASS: TestSecret (0.00s)",
        "token = get_token(user)",
        "max_tokens=4096",
        "API_KEY=$API_KEY pytest",
        "git checkout task-12345678901234567890",
        "https://a.example:8080/a@b",
    ],
)
def test_ordinary_text_stays(text):
    assert redact(text, {"TOKEN": "test", "PWD": "tests/test_token.py"}) == text


def test_equal_secrets_stay_equal_and_different_ones_different():
    data = [{"token": KEY}, f"got {KEY}!", {"token": "other"}]
    assert redact(data, {}) == [
        {"token": "[redacted 1]"},
        "got [redacted 1]!",
        {"token": "[redacted 2]"},
    ]


def test_many_secrets_are_all_found_again():
    keys = [f"{n:04}-abcdefg" for n in range(300)]
    assert "abcdefg" not in str(redact([[{"token": key} for key in keys], " ".join(keys)], {}))


@given(st.text(), st.text())
def test_a_known_secret_survives_in_no_surroundings(before, after):
    assert KEY not in redact(before + KEY + after, {"MY_TOKEN": KEY})
