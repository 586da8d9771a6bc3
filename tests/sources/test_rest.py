import asyncio
import base64
import email.utils
import threading
import time
from urllib.parse import parse_qs

import pytest

import didso
from didso.testing import Clock
from tests.looking import look, why_unreadable
from tests.servers.web import serving

THING = didso.resource("api", "/things/{id}")


def in_turn(*answers):
    left = list(answers)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


def test_values_are_escaped_headers_sent_and_caches_bypassed(web):
    web.routes["*"] = (200, {"data": {"thing": {"n": 1}}}, {"Set-Cookie": "a=b"})
    read = didso.resource("api", "/things/{id}?v=1", params={"q": "{id}"}, unwrap="data.thing")
    source = {"url": f"{web.url}/v2/", "headers": {"X-Key": "k"}}
    assert look(read, source, id="../a b?c#d") == {"n": 1}
    request = web.requests[-1]
    assert request.path == "/v2/things/..%2Fa%20b%3Fc%23d"
    assert request.query == {"v": ["1"], "q": ["../a b?c#d"]}
    assert (request.headers["X-Key"], request.headers["Cache-Control"]) == ("k", "no-cache")
    assert "Cookie" not in request.headers


@pytest.mark.parametrize("id", ["", "..", None])
def test_an_id_that_would_name_another_path_is_not_sent(web, id):
    assert look(THING, web.url, id=id).reason == "contract_error"
    assert web.requests == []


@pytest.mark.parametrize(
    "answer",
    [
        *((status, {}) for status in (202, 400, 401, 403, 404, 429, 500, 503)),
        (200, "<html>Please sign in</html>", {"Content-Type": "text/html"}),
        (200, ""),
        (200, "[" * 100_000),
        (302, "", {"Location": "/things/1"}),
    ],
)
def test_these_answers_are_unreadable(web, answer):
    web.routes["*"] = answer
    why_unreadable(THING, web.url, id=1, clock=Clock())
    assert len(web.requests) <= 6


def test_a_slow_or_large_answer_is_unreadable(web):
    web.routes |= {"/things/1": lambda request: time.sleep(0.5) or {}, "/things/2": ["x" * 200]}
    assert "timeout" in why_unreadable(THING, {"url": web.url, "timeout": 0.05}, id=1)
    assert "max_bytes" in why_unreadable(THING, {"url": web.url, "max_bytes": 100}, id=2)


def test_a_404_is_absent_only_if_declared_or_the_parent_is_there(web):
    assert look(THING, {"url": web.url, "absent": [404]}, id=1) is None
    child = didso.resource("api", "/shops/{shop}/things/1", parent="/shops/{shop}")
    web.routes["/shops/a"] = {}
    assert look(child, web.url, shop="a") is None
    assert "/shops/b answered 404" in why_unreadable(child, web.url, shop="b")
    with pytest.raises(didso.ContractError, match="403"):
        didso.Verifier({"api": {"url": web.url, "absent": [403]}})


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured_within_the_timeout(web, as_date):
    def limited(seconds):
        when = email.utils.formatdate(time.time() + seconds + 0.5, usegmt=True)
        return 429, {}, {"Retry-After": when if as_date else seconds}

    clock = Clock()
    web.routes["*"] = in_turn(limited(3), {"n": 1})
    assert look(THING, web.url, id=1, clock=clock) == {"n": 1}
    assert 2 <= clock.elapsed <= 4
    web.routes["*"] = in_turn(limited(3600), {"n": 1})
    assert "429" in why_unreadable(THING, web.url, id=1, clock=clock)
    assert clock.elapsed <= 4


def test_pages_by_link_header(web):
    def page(request):
        n = int(request.query.get("page", [1])[0])
        link = f'</things?page={n + 1}>; rel="next", </things?page=3>; rel="last"'
        return 200, [{"id": n}], {"Link": link} if n < 3 else {}

    web.routes["/things"] = page
    read = didso.resource("api", "/things")
    assert [row["id"] for row in look(read, web.url)] == [1, 2, 3]
    assert "max_rows" in why_unreadable(read, {"url": web.url, "max_rows": 2})
    web.routes["/things"] = in_turn((200, [], {"Link": '<?page=2>; rel="next"'}), (500, {}))
    assert "500" in why_unreadable(read, web.url, clock=Clock())


@pytest.mark.parametrize(
    ("cursor", "first", "last"),
    [
        (
            {"field": "meta.next", "param": "after"},
            {"meta": {"next": "a"}},
            {"meta": {"next": None}},
        ),
        ({"field": "next"}, {"next": "/things?after=a"}, {}),
        (
            {"field": "data.-1.id", "param": "after", "more": "more"},
            {"more": True},
            {"more": False},
        ),
    ],
)
def test_pages_by_cursor(web, cursor, first, last):
    pages = {None: {"data": [{"id": "a"}], **first}, "a": {"data": [{"id": "b"}], **last}}
    web.routes["/things"] = lambda request: pages[request.query.get("after", [None])[0]]
    read = didso.resource("api", "/things", unwrap="data", cursor=cursor)
    assert look(read, web.url) == [{"id": "a"}, {"id": "b"}]
    pages["a"] = pages[None]
    assert "repeat" in why_unreadable(read, web.url)


def test_credentials_follow_nothing_to_another_origin(web):
    source = {"url": web.url, "headers": {"X-Key": "secret"}}
    with serving() as other:
        web.routes |= {
            "/things/1": (307, "", {"Location": f"{other.url}/x"}),
            "/things/2": (200, [], {"Link": f'<{other.url}/x>; rel="next"'}),
            "/things/3": (301, "", {"Location": "/things/4"}),
            "/things/4": lambda request: {"key": request.headers["X-Key"]},
        }
        for id in (1, 2):
            assert "another origin" in why_unreadable(THING, source, id=id)
        assert look(THING, source, id=3) == {"key": "secret"}
        assert other.requests == []


def accepting(token):
    return lambda request: (
        200 if request.headers["Authorization"] == f"Bearer {token}" else 401,
        {},
    )


def test_a_token_function_is_asked_again_after_a_401(web):
    tokens = iter(["stale", "fresh"])
    web.routes["*"] = accepting("fresh")
    assert look(THING, {"url": web.url, "token": lambda: next(tokens)}, id=1) == {}
    assert "401" in why_unreadable(THING, {"url": web.url, "token": lambda: "stale"}, id=1)


@pytest.mark.parametrize("auth", ["basic", "body"])
def test_oauth_client_credentials_are_renewed_as_they_expire(web, auth):
    grants = []

    def grant(request):
        form = {name: value for name, [value] in parse_qs(request.body.decode()).items()}
        basic = f"Basic {base64.b64encode(b'me:s%3At').decode()}"
        known = request.headers["Authorization"] == basic or form.get("client_secret") == "s:t"
        if not known or (form["grant_type"], form["scope"]) != ("client_credentials", "read"):
            return 401, {}
        grants.append(f"t{len(grants)}")
        web.routes["*"] = accepting(grants[-1])
        return {"access_token": grants[-1], "token_type": "Bearer", "expires_in": 3600}

    web.routes["/token"] = grant
    oauth = {"token_url": f"{web.url}/token", "client_id": "me", "client_secret": "s:t"}
    source, clock = {"url": web.url, "oauth": {**oauth, "scope": "read", "auth": auth}}, Clock()
    contract = didso.Contract(reads={"thing": THING}, effect="after.thing == {}")
    with didso.Verifier({"api": source}, clock=clock) as verifier:
        for wait, granted in [(0, 1), (1800, 1), (1800, 2)]:
            clock.advance(wait)
            assert verifier.call("t", {"id": 1}, dict, contract).verdict.ok
            assert len(grants) == granted


def test_async_reads_use_no_thread(web, monkeypatch):
    web.routes["*"] = in_turn((503, {}), {"n": 1}, {"n": 2})
    started = []
    start = threading.Thread.start
    monkeypatch.setattr(
        threading.Thread, "start", lambda t: (started.append(threading.current_thread()), start(t))
    )

    async def token():
        return "t"

    async def tool(id):
        pass

    verifier = didso.Verifier({"api": {"url": web.url, "token": token}}, clock=Clock())
    wrapped = verifier.wrap(tool, didso.Contract(reads={"t": THING}, effect="after.t.n == 2"))
    for reason in ("effect_present", "already_held"):  # Each on an event loop of its own.
        asyncio.run(wrapped(1))
        assert verifier.last.reason == reason
    assert threading.main_thread() not in started


@pytest.mark.parametrize(
    "link",
    [
        "<?page=2>; rel=next",
        '<?page=2>; REL="Next last"',
        '<?page=0>; rel="prev", <?page=2&sort=a,b;c>; title="a=b, <c>; rel=up"; rel="next"',
    ],
)
def test_every_spelling_of_a_next_link_is_followed(web, link):
    pages = {None: (200, [1], {"Link": link}), "2": [2]}
    web.routes["/things"] = lambda request: pages[request.query.get("page", [None])[0]]
    assert look(didso.resource("api", "/things"), web.url) == [1, 2]


@pytest.mark.parametrize(
    "body", [{"data": None, "errors": ["denied"]}, {"data": [], "success": False}]
)
def test_no_data_beside_an_error_is_not_absence(web, body):
    read = didso.resource("api", "/things", unwrap="data")
    web.routes["/things"] = body
    assert "reports an error" in why_unreadable(read, web.url)
    web.routes["/things"] = {"data": [], "errors": [], "success": True}
    assert look(read, web.url) == []
