"""The shipped contract files, against the reference servers that .ci/mcp-servers installs."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import didso
from tests.conftest import missing
from tests.proxy.rig import DIDSO, PLAIN, SAVE, proxied, text, verdicts

ROOT = Path(__file__).parents[2]
HOME = ROOT / ".venv" / "mcp-servers"
FILESYSTEM, GIT = (ROOT / f"examples/contracts/mcp-{name}.toml" for name in ("filesystem", "git"))


@pytest.fixture
def served(here):
    if not (HOME / "installed").exists():
        missing("the reference servers are not installed; run .ci/mcp-servers")
    (here / "served").mkdir()
    return here / "served"


def edits(*pairs, **more):
    return {"path": "a.txt", "edits": [{"oldText": a, "newText": b} for a, b in pairs], **more}


FILE_CALLS = [
    ("write_file", {"path": "a.txt", "content": "one\r\n    two\r\nZoë\r\n"}),
    ("write_file", {"path": "empty", "content": ""}),
    ("edit_file", edits(("one\ntwo", "uno\ndos"))),
    ("edit_file", edits(("uno", "eins zwei"), ("zwei\n", "drei\n"))),
    ("edit_file", edits(("Zoë", ""))),
    ("create_directory", {"path": "x/y"}),
    ("move_file", {"source": "a.txt", "destination": "x/y/b.txt"}),
    ("move_file", {"source": "x", "destination": "z"}),
]


def git(folder, *arguments):
    who = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    subprocess.run(["git", *who, *arguments], cwd=folder, check=True, capture_output=True)


def git_calls(folder):
    git(folder, "init", "-b", "main")
    for name in ("a b", "c"):
        (folder / name).write_text(name)
    calls = [
        ("git_add", {"files": ["a b"]}),
        ("git_commit", {"message": "First\n\nWith a body.\n"}),
        ("git_create_branch", {"branch_name": "old"}),
        ("git_add", {"files": ["."]}),
        ("git_reset", {}),
        ("git_add", {"files": [str(folder / "c")]}),
        ("git_commit", {"message": "Second"}),
        ("git_create_branch", {"branch_name": "fix/it", "base_branch": "old"}),
        ("git_checkout", {"branch_name": "fix/it"}),
        ("git_checkout", {"branch_name": "main^0"}),
    ]
    return [(name, {"repo_path": str(folder), **arguments}) for name, arguments in calls]


async def each_is_verified_and_doing_nothing_is_a_gap(client, contracts, calls, folder):
    with didso.Verifier.from_file(contracts) as verifier:
        for name, arguments in calls:
            defaults = {"dryRun": False, "base_branch": None}
            with pytest.MonkeyPatch.context() as patch:
                patch.chdir(folder)
                lie = verifier.begin(name, defaults | arguments).finish("Done.")
            # Under a folder that is not there, nothing can be read.
            assert lie.status == ("unverified" if "x/y" in arguments.values() else "gap"), name
            result = await client.call_tool(name, arguments)
            assert (result.is_error, len(result.content)) == (False, 1), text(result)
    assert verdicts() == [f"{name} verified effect_present read" for name, _ in calls]


@pytest.mark.anyio
@pytest.mark.parametrize("over", ["stdio", "http"])
async def test_the_filesystem_server(served, over, monkeypatch):
    monkeypatch.setenv("HOME", str(served))
    node = shutil.which("node", path=f"{HOME}/node/bin{os.pathsep}{os.environ['PATH']}")
    server = [node, str(HOME / "filesystem/node_modules/.bin/mcp-server-filesystem"), str(served)]
    async with proxied(server, "--config", FILESYSTEM, over=over) as client:
        await each_is_verified_and_doing_nothing_is_a_gap(client, FILESYSTEM, FILE_CALLS, served)
        await client.call_tool("write_file", {"path": "~/a.txt", "content": "one"})
        await client.call_tool("edit_file", edits(("one", "two"), dryRun=True))
        failed = await client.call_tool("edit_file", edits(("absent", "two")))
        assert failed.is_error and "Could not find" in text(failed)
        assert text(await client.call_tool("read_text_file", {"path": "a.txt"})) == "one"
    assert verdicts()[-4:] == [
        "write_file verified effect_present read",
        "edit_file verified already_held read",
        "edit_file unverified action_failed read",
        "read_text_file unverified never_checked record",
    ]


@pytest.mark.anyio
@pytest.mark.parametrize("over", ["stdio", "http"])
async def test_the_git_server(served, over):
    calls = git_calls(served)
    server = [str(HOME / "git/bin/mcp-server-git"), "--repository", str(served)]
    async with proxied(server, "--config", GIT, over=over) as client:
        await each_is_verified_and_doing_nothing_is_a_gap(client, GIT, calls, served)
        assert (await client.call_tool(*calls[1])).is_error
    assert verdicts()[-1] == "git_commit unverified action_failed read"


OLDER_CLIENT = """
import sys, anyio
from mcp import ClientSession, StdioServerParameters, stdio_client

async def main():
    server = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:])
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        for text in ("true", "lie"):
            print((await session.call_tool("save", {"path": "a", "text": text})).isError)

anyio.run(main)
"""


def test_a_client_on_the_sdks_first_major_version(served):
    Path("didso.toml").write_text(SAVE)
    command = [HOME / "older/bin/python", "-c", OLDER_CLIENT, *DIDSO, "mcp", "--", *PLAIN]
    assert subprocess.check_output(command, text=True).split() == ["False", "True"]
