"""A remote caller's arguments choose no program, host or database, and no path outside the root."""

import subprocess

import pytest

import didso
from didso.contracts import reads
from didso.contracts.confinement import confine


@pytest.mark.parametrize(
    ("clause", "fault"),
    [
        ("command {x} exits 0", "part of a command"),
        ("command cat -- {x} exits 0", "part of a command"),
        ("pytest {x} passes", "part of a command"),
        ("http 200 from {x}", "choose the host"),
        ("http 200 from {result.url}", "choose the host"),
        ("http 200 from https://example.com{x}", "choose the host"),
        ("http 200 from https://{x}.example.com/", "choose the host"),
        ("sqlite {x} has row in t where id = 1", "choose the database"),
        ("sqlite data/{x}.db has row in t where id = 1", "choose the database"),
    ],
)
def test_a_contract_that_would_let_them_is_refused(clause, fault):
    with pytest.raises(didso.ContractError, match=fault):
        confine(didso.Contract(expect=clause), ["."])


@pytest.mark.parametrize(
    "clause",
    [
        "command make exits 0 printing {x}",
        "http 200 from https://example.com/{x}",
        "sqlite a.db has row in t where id = {x}",
    ],
)
def test_a_value_may_still_be_looked_for(clause):
    contract = didso.Contract(expect=clause)
    assert confine(contract, ["."]).reads == contract.reads


@pytest.fixture
def root(here):
    for folder in ("root", "root2"):
        (here / folder).mkdir()
        (here / folder / "a").write_text("text")
    (here / "root/out").symlink_to(here / "root2")
    return here / "root"


def judged(root, clause, act=lambda: None, **args):
    op = didso.Verifier().begin("tool", args, confine(didso.Contract(expect=clause), [str(root)]))
    act()
    return op.finish().reason


@pytest.mark.parametrize("path", ["root2/a", "root/../root2/a", "root/out/a", "{here}/root2/a"])
def test_a_path_outside_is_not_read(root, here, path):
    assert judged(root, "file {p} contains text", p="root/a") == "already_held"
    assert judged(root, "file {p} contains text", p=path.format(here=here)) == "source_unreadable"


def test_a_link_that_the_call_makes_is_not_followed_out(root):
    def link():
        (root / "b").symlink_to("../root2/a")

    assert judged(root, "file {p} contains text", link, p="root/b") == "source_unreadable"


def test_a_pattern_does_not_descend_through_a_link(root):
    assert judged(root, "dir root has 1 files matching {p}", p="out/*") == "source_unreadable"


def test_a_path_that_the_contract_writes_out_is_its_authors_choice(root):
    assert judged(root, "file root2/a contains text") == "already_held"


def test_a_repositorys_own_filters_are_not_run(root, here):
    for command in (["init"], ["add", "a"], ["config", "filter.f.clean", f"touch {here}/ran; cat"]):
        subprocess.run(["git", *command], cwd=root, check=True, capture_output=True)
    (root / ".gitattributes").write_text("a filter=f")
    (root / "a").write_text("next")
    contract = didso.Contract(
        reads={"r": reads.repository("{p}")}, effect="'a' in after.r.unstaged"
    )
    for used, ran in ((confine(contract, [str(root)]), False), (contract, True)):
        assert didso.Verifier().begin("tool", {"p": "root"}, used).finish().ok
        assert (here / "ran").exists() == ran
