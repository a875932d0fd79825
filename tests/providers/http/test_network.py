"""Proxies and private certificate authorities, set as `confer setup` stores them."""

import asyncio
import datetime
import ssl
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from conf.settings import load_settings
from providers.http.network import proxy_for
from tests.providers.vendors import far
from tests.support.request_types import checked_endpoint


@pytest.fixture
def store(environment):
    def write(**variables):
        file = Path(environment["CONFER_HOME"], "config", ".env")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"{name}={value}\n" for name, value in variables.items()), encoding="utf-8")

    return write


@asynccontextmanager
async def listening(serve, **options):
    server = await asyncio.start_server(serve, "127.0.0.1", 0, **options)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()


async def test_a_stored_proxy_carries_all_but_loopback_and_what_is_exempt(connect, endpoint, store):
    async with checked_endpoint() as proxy:
        for exempt in ("example.invalid", "example.invalid, 127.1"):
            store(HTTP_PROXY=proxy.origin, ALL_PROXY="socks4://127.0.0.1:1", NO_PROXY=exempt)
            async with connect(CONFER_ENDPOINT_FAR_URL=far(endpoint.url)) as confer:
                await confer("chat", prompt="Hello", model="alpha")
                await confer("chat", prompt="Hello", model="far/other")
    assert [request.model for request in endpoint.requests] == ["alpha", "alpha", "other"]
    assert [request.path for request in proxy.requests] == [f"{far(endpoint.url)}/chat/completions"]


async def test_a_socks_proxy_carries_requests(connect, endpoint, store):
    async with checked_endpoint() as behind:

        async def socks(reader, writer):
            await reader.readexactly(3)
            writer.write(b"\x05\x00")
            await reader.readexactly((await reader.readexactly(5))[-1] + 2)
            writer.write(b"\x05\x00\x00\x01" + bytes(6))
            await behind.serve(reader, writer)

        async with listening(socks) as port:
            store(all_proxy=f"socks://127.0.0.1:{port}")
            async with connect(CONFER_ENDPOINT_FAR_URL=far(endpoint.url)) as confer:
                await confer("chat", prompt="Hello", model="far/other")
    assert (len(behind.requests), endpoint.requests) == (1, [])


def test_no_proxy_takes_domains_ports_and_ranges(bare_environment):
    def is_proxied(url, exempt):
        return bool(proxy_for(url, load_settings(bare_environment | {"HTTPS_PROXY": "proxy:3128", "no_proxy": exempt})))

    for exempt in ("corp.test", ".corp.test", "*.corp.test", "a, *", "llm.corp.test:8443", "https://LLM.corp.test"):
        assert not is_proxied("https://llm.corp.test:8443/v1", exempt), exempt
    for exempt in ("", "orp.test", "llm.corp.test:1", "10.0.0.0/8"):
        assert is_proxied("https://llm.corp.test:8443/v1", exempt), exempt
    assert [is_proxied(f"https://{host}", "10.0.0.0/8") for host in ("10.1.2.3", "11.1.2.3")] == [False, True]


async def test_a_bad_proxy_is_named_without_its_password(connect, endpoint):
    async with connect(CONFER_ENDPOINT_FAR_URL=far(endpoint.url), HTTP_PROXY="http://me:pa/ss@127.0.0.1:1") as confer:
        message = (await confer.error("chat", prompt="Hello", model="far/other"))["content"]
    assert "HTTP_PROXY" in message
    assert "pa/ss" not in message


def self_signed(file):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=localhost")
    now = datetime.datetime.now(datetime.UTC)
    day = datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    return context


async def test_a_stored_authority_is_trusted_and_its_lack_is_named(connect, endpoint, store, tmp_path):
    authority = tmp_path / "authority.pem"
    async with listening(endpoint.serve, ssl=self_signed(authority)) as port:
        secure = {"CUSTOM_API_URL": f"https://localhost:{port}/v1"}
        for stored in ({}, {"SSL_CERT_FILE": tmp_path / "absent.pem"}):
            store(**stored)
            async with connect(**secure) as confer:
                assert "SSL_CERT_FILE" in (await confer.error("chat", prompt="Hello"))["content"]
        store(SSL_CERT_FILE=authority)
        async with connect(**secure) as confer:
            await confer("chat", prompt="Hello")
    assert len(endpoint.requests) == 1
