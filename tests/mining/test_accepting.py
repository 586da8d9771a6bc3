"""Accepted proposals go into didso.toml, and all that was there stays."""

import codecs
import tomllib
from pathlib import Path

import pytest

import didso
from didso.config.editing import written_url
from tests.mining.shop import Shop

READ = '{ source = "db", table = "orders", where = { id = "{order_id}" } }'
HEAD = '# Our shop.\nmode = "monitor"  # for now\n\n[sources]\ndb = "sqlite:///app.db"  # a copy\n'
TAIL = '\n# The next tool.\n[tools.write]\nexpect = "file exists at {path}"  # enough\n'
OWN = "len(after.order) > 0"
START = f"[tools.cancel_order]\nreads.order = {READ}\n"
LAYOUTS = {
    "no tools": "",
    "other tools": TAIL,
    "one expression": f'{START}effect = "{OWN}"  # ours\n{TAIL}',
    "a list": f'{START}effect = [\n  "{OWN}",  # ours\n]\n{TAIL}',
    "dotted keys": (
        f'[tools.cancel_order]\nreads.order = {READ}\neffect.a = "{OWN}"  # ours\n'
        f'risk = "low"\neffect.b = "{OWN} "\nmay_change = "order.status"\n{TAIL}'
    ),
    "tables apart": (
        f"[tools.cancel_order]\n# ours\n[tools.cancel_order.reads]\norder = {READ}\n{TAIL}"
        f'[tools.cancel_order.effect]\na = "{OWN}"\n'
    ),
    "inline": f'[tools]\ncancel_order = {{ reads = {{ order = {READ} }}, effect = "{OWN}" }}\n',
    "gates only": f'[tools.cancel_order]  # ours\nrisk = "high"\n{TAIL}',
    "a read of its own": f'[tools.cancel_order]\nreads.o = {READ}\neffect = "len(after.o) == 1"\n',
}


@pytest.fixture
def shop(lite, here):
    return Shop(lite)


@pytest.fixture
def mined(shop):
    return didso.mine(shop.cancel_order, [(n,) for n in range(1, 7)], "sqlite:///app.db")


def comments(text):
    return [line.partition("#")[2] for line in text.splitlines() if "#" in line]


def verdicts(shop):
    with didso.Verifier.from_file() as verifier:
        tools = (shop.cancel_order, lambda order_id: None)
        calls = (("cancel_order", {"order_id": n}, tool) for n, tool in enumerate(tools, 20))
        return [verifier.call(*call).verdict.status for call in calls]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_comments_and_settings_stay_and_accepting_again_changes_nothing(mined, shop, cli, layout):
    file, text = Path("didso.toml"), HEAD + LAYOUTS[layout]
    file.write_text(text)
    mined.accept()
    once = file.read_text()
    assert comments(once) == comments(text)
    assert cli("lint")[0] == 0
    assert verdicts(shop) == ["verified", "gap"]
    assert (OWN in once) == (OWN in text)
    mined.accept()
    assert file.read_text() == once


def test_one_by_one_is_the_same_as_all_at_once(mined):
    for proposal in mined.proposals:
        proposal.accept("each.toml")
    mined.accept(config="all.toml")
    each, whole = (tomllib.loads(Path(name).read_text()) for name in ("each.toml", "all.toml"))
    assert each == whole and each["sources"] == {"db": "sqlite:///app.db"}


def test_mining_alone_writes_nothing_and_a_rejected_proposal_stays_out(mined):
    assert not Path("didso.toml").exists()
    mined.accept(each for each in mined.proposals if "version" not in each.text)
    assert "version" not in Path("didso.toml").read_text()


def test_a_file_saved_on_windows_stays_so(mined):
    file = Path("didso.toml")
    file.write_bytes(codecs.BOM_UTF8 + (HEAD + LAYOUTS["a list"]).replace("\n", "\r\n").encode())
    file.chmod(0o640)
    mined.accept()
    data = file.read_bytes()
    assert data.startswith(codecs.BOM_UTF8) and data.count(b"\n") == data.count(b"\r\n")
    assert b"cancelled" in data and file.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '[tools.cancel_order]\nreads.order = { file = "a" }\neffect = "after.order"',
            "another read",
        ),
        ("[tools.cancel_order]\neffect = 3", "mend this first"),
        ("[tools.cancel_order", "not TOML"),
    ],
)
def test_a_file_that_it_does_not_fit_is_left_alone(mined, text, message):
    Path("didso.toml").write_text(HEAD + text)
    with pytest.raises(didso.ContractError, match=message):
        mined.accept()
    assert Path("didso.toml").read_text() == HEAD + text


def test_a_shape_needs_an_effect(mined):
    with pytest.raises(didso.ContractError, match="needs an effect"):
        mined.proposals[-1].accept()
    assert not Path("didso.toml").exists()


@pytest.mark.parametrize(
    ("url", "written"),
    [
        ("postgresql://me:p%40ss@host/shop", "postgresql://me:${DB_PASSWORD}@host/shop"),
        ("postgresql://host/a?password=x&b=1", "postgresql://host/a?password=${DB_PASSWORD}&b=1"),
        ("postgresql://me:${PW}@host:5432/a", "postgresql://me:${PW}@host:5432/a"),
        ("postgresql://me@host:5432/a", "postgresql://me@host:5432/a"),
    ],
)
def test_a_password_is_never_written(url, written):
    assert written_url("db", url) == written
