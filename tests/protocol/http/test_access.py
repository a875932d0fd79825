"""Who gets in: tokens, Host and Origin, and sizes."""

import asyncio
import time

import jwt
import pytest

from conf import limits
from conf.settings import load_settings
from foundation.errors import ConfigError
from protocol.http.server import running_replica
from tests.support.clients import SERVER, over_pipes
from tests.support.endpoint import Say


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_both_protocol_eras_are_served(team, endpoint, mode):
    endpoint.say("Over HTTP.")
    async with team.connect(mode=mode) as confer:
        tools = {tool.name: tool for tool in (await confer.client.list_tools()).tools}
        reply = await confer("chat", prompt="Hello", inline_files=[{"path": "a.py", "content": "answer = 42"}])
        assert (confer.client.protocol_version == "2026-07-28") == (mode == "auto")

    assert reply["content"] == "Over HTTP."
    assert "inline_files" in tools["chat"].input_schema["properties"]
    assert "answer = 42" in endpoint.last.question


async def test_a_token_from_the_command_line_works_until_it_is_revoked(team, command):
    made = await command("token", "create", "ada", "--type", "claude", "--permissions", "read", "--rate", "7")
    token = made.out.removesuffix("\n")
    claims = jwt.decode(token, options={"verify_signature": False})
    assert (claims["sub"], claims["agent_type"], claims["permissions"]) == ("ada", "claude", ["read"])

    async with team.http(token) as http:
        assert (await http.get("/ready")).status_code == 200
        assert claims["jti"] in (await command("token", "revoke", "ada")).out
        refused = await http.get("/ready")

    assert (refused.status_code, "revoked" in refused.json()["content"]) == (401, True)
    listed = (await command("token", "list")).out
    assert [word in listed for word in (claims["jti"], "revoked", "7/min", token)] == [True, True, True, False]
    events = [entry["event_type"] for entry in await team.services.audit.read(2)]
    assert events == ["token_created", "token_revoked", "request_refused"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["create", "ada", "--permissions", "read,root"], "read, write and admin"),
        (["create", "ada", "--expires", "soon"], "such as 30m"),
        (["create", "a/b"], "letters, digits"),
        (["revoke", "nobody"], "confer token list"),
    ],
)
async def test_a_bad_token_command_names_the_remedy(command, arguments, said):
    finished = await command("token", *arguments)
    assert (finished.code, finished.out, said in finished.err) == (2, "", True)


async def test_only_a_standing_token_of_this_server_gets_in(team, serve, tmp_path):
    good = await team.token()
    claims = jwt.decode(good, options={"verify_signature": False})
    async with serve(CONFER_STORE=f"sqlite:///{tmp_path}/other.db") as other:
        foreign = await other.token()
    bad = [None, "nonsense", good[:-4], foreign, jwt.encode(claims, None, "none"), await team.token(seconds=-5)]

    for token in bad:
        async with team.http(token) as http:
            assert (await http.get("/health")).json() == {"status": "ok"}
            for method, path in [("POST", "/mcp"), ("GET", "/mcp"), ("GET", "/ready"), ("GET", "/metrics")]:
                response = await http.request(method, path)
                assert (response.status_code, response.headers["www-authenticate"][:6]) == (401, "Bearer")
    assert "expired" in response.json()["content"]


async def test_a_token_that_worked_stops_when_it_expires(team):
    token = await team.token(seconds=3)
    async with team.http(token) as http, asyncio.timeout(30):
        while (response := await http.get("/ready")).status_code == 200:
            await asyncio.sleep(0.2)
    assert "expired" in response.json()["content"]
    assert time.time() >= jwt.decode(token, options={"verify_signature": False})["exp"]


async def test_a_configured_secret_signs_and_is_never_stored(serve):
    secret = "a-secret-of-more-than-thirty-two-characters"
    async with serve(CONFER_SIGNING_SECRET=secret) as team:
        token = await team.token()
        async with team.http(token) as http:
            assert (await http.get("/ready")).status_code == 200
        assert secret not in str(await team.services.store.scan(""))
    assert jwt.decode(token, secret, ["HS256"], audience="confer")["sub"] == "ada"


async def test_a_read_token_watches_a_job_of_its_name_but_cannot_spend_or_cancel(team, endpoint):
    endpoint.say(Say(gate=asyncio.Event()))
    async with team.connect() as writer, team.connect(await team.token(permissions=["read"])) as reader:
        job_id = (await writer("chat", prompt="Slow", background=True))["job_id"]
        await endpoint.arrivals(1)
        assert (await reader.error("chat", prompt="Hello"))["code"] == "PERMISSION_DENIED"
        assert (await reader.error("job", job_id=job_id, cancel=True))["code"] == "PERMISSION_DENIED"
        assert (await reader("job", job_id=job_id, wait_seconds=0))["status"] == "running"
    assert len(endpoint.requests) == 1


async def test_host_and_origin_are_checked(serve):
    expected = [
        ({"host": "localhost:9"}, 200),
        ({"host": "[::1]:9"}, 200),
        ({"host": "Confer.example:8443", "origin": "https://confer.example:8443"}, 200),
        ({"origin": "https://app.example"}, 200),
        ({"host": "evil.example"}, 421),
        ({"host": "localhost.evil.example"}, 421),
        ({"host": "evil.example@localhost"}, 421),
        ({"origin": "https://evil.example"}, 403),
        ({"origin": "http://127.0.0.1:9"}, 403),
        ({"origin": "null"}, 403),
    ]
    async with (
        serve(CONFER_ALLOWED_HOSTS="confer.example", CONFER_ALLOWED_ORIGINS="https://app.example/") as team,
        team.http(await team.token()) as http,
    ):
        assert [(h, (await http.get("/ready", headers=h)).status_code) for h, _ in expected] == expected
        asking = {"origin": "https://app.example", "access-control-request-method": "POST"}
        assert (await http.options("/mcp", headers=asking)).headers["access-control-allow-origin"] == asking["origin"]


@pytest.mark.parametrize("declared", [True, False])
async def test_an_oversized_request_is_refused_with_the_limit(team, declared):
    async def chunks():
        for _ in range(33):
            yield b" " * limits.MIB

    async with team.http(await team.token()) as http:
        response = await http.post("/mcp", content=b" " * (limits.REQUEST_BYTES + 1) if declared else chunks())
    assert (response.status_code, "33,554,432 bytes" in response.json()["content"]) == (413, True)


async def test_strangers_cannot_fill_the_audit_log(team):
    async with team.http() as http:
        for _ in range(250):
            await http.get("/ready")
    assert 120 <= len(await team.services.audit.read(2)) <= 240


async def test_a_port_that_is_taken_names_the_remedy(team, environment):
    port = int(team.url.rpartition(":")[2])
    with pytest.raises(ConfigError, match="another --port"):
        async with running_replica(load_settings(environment), "127.0.0.1", port, lambda _: []):
            pass


async def test_serve_without_http_speaks_stdio(environment, command):
    async with over_pipes(environment, command=[*SERVER, "serve"]) as confer:
        assert (await confer("chat", prompt="Hello"))["content"] == "A scripted answer."
    assert "Add --http" in (await command("serve", "--port", "1")).err


async def test_the_token_commands_speak_json(team, command):
    made = (await command("token", "create", "ada", "--json")).json
    async with team.http(made["token"]) as http:
        assert (await http.get("/ready")).status_code == 200
    assert (await command("token", "revoke", made["id"], "--json")).json == {"revoked": [made["id"]]}
    assert [token["state"] for token in (await command("token", "list", "--json")).json["tokens"]] == ["revoked"]


@pytest.mark.parametrize("name", ["cli", "claude-code"])
async def test_a_token_cannot_take_over_a_local_callers_threads_but_can_be_renewed(team, command, name):
    refused = await command("token", "create", name)
    assert (refused.code, refused.out, "Choose another" in refused.err) == (2, "", True)

    await team.token(name)  # as an earlier release allowed
    assert (await command("token", "create", name)).code == 0
