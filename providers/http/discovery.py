"""Asking a provider which models it has, and a local server how large their windows really are."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict

from providers.catalogue.entries import CatalogueEntry, Effort
from providers.catalogue.names import has_cloud_tag
from providers.http.connection import Connection
from providers.http.failures import WIRE_ERRORS
from providers.http.wires.base import Json, Rejection, present
from providers.vendors import WireName

_NOT_FOR_CHAT = re.compile(
    r"embed|rerank|whisper|tts|dall-e|moderation|transcribe|realtime|audio|image|sora|veo-|davinci|babbage", re.I
)
_ANTHROPIC_VERSION = "2026-10-21"
_OLLAMA_UNLOADED_WINDOW = 32_768  # Ollama chooses on loading; if it chooses less, it refuses the prompt and we refit


class ModelListing(BaseModel):
    """What a provider said of its own models. It is cached on disk in this form."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    entries: tuple[CatalogueEntry, ...] = ()
    wire: WireName | None = None  # a better one than the vendor's


async def discover(connection: Connection) -> ModelListing:
    """Fetch an endpoint's list of models, with what a local server adds about each. Raises one of WIRE_ERRORS."""
    endpoint = connection.endpoint
    if endpoint.vendor.wire == "gemini":
        rows = (await get_json(connection, f"{endpoint.url}/v1beta/models?pageSize=1000"))["models"]
        return _listing(_gemini, [r for r in rows if "generateContent" in r.get("supportedGenerationMethods", ())])
    if endpoint.vendor.wire == "anthropic":
        version = {"anthropic-version": _ANTHROPIC_VERSION}
        rows = (await get_json(connection, f"{endpoint.url}/v1/models?limit=1000", headers=version))["data"]
        return _listing(_anthropic, [row for row in rows if row.get("lifecycle") != "retired"])
    body = await get_json(connection, f"{endpoint.url}/models")
    rows = body if isinstance(body, list) else body["data"] or []
    if not endpoint.vendor.lists_models:
        return ModelListing()
    listing = _listing(_openai, rows)
    if endpoint.vendor.custom:
        probes = (_llama_cpp,) if any("meta" in row for row in rows) else (_ollama, _lm_studio)
        for probe in probes:
            with suppress(*WIRE_ERRORS):  # it is another kind of server
                return await probe(connection, endpoint.url.removesuffix("/v1"), listing)
    return listing


async def get_json(connection: Connection, url: str, **options: Any) -> Any:
    """Fetch a JSON document, by POST if `json` is given. Raises one of WIRE_ERRORS."""
    response = await connection.request("POST" if "json" in options else "GET", url, **options)
    if not response.is_success:
        raise Rejection(response.text, response.status_code, response.headers)
    return response.json()


def _listing(read: Callable[[Json], Json], rows: list[Json]) -> ModelListing:
    entries = []
    for row in rows:
        with suppress(*WIRE_ERRORS):  # one odd row must not cost the whole list
            entries.append(CatalogueEntry.model_validate(present(**read(row))))
    return ModelListing(entries=tuple(entry for entry in entries if not _NOT_FOR_CHAT.search(entry.model_name)))


def _openai(row: Json) -> Json:
    """Read a row of OpenAI's list, with whatever OpenRouter, DIAL, vLLM, Groq or llama.cpp add to it."""
    limits = row.get("limits") or {}
    pricing = row.get("pricing") or {}
    windows = [row.get(name) for name in ("context_length", "context_window", "max_model_len")]
    windows += [(row.get("meta") or {}).get("n_ctx"), limits.get("max_total_tokens")]
    facts = {
        "model_name": row["id"],
        "context_window": next(filter(None, windows), None),
        "max_input_tokens": limits.get("max_prompt_tokens"),
        "reasoning_efforts": (row.get("reasoning") or {}).get("supported_efforts"),
    }
    if pricing.get("unit", "token") == "token":
        prices = {"input_price": "prompt", "output_price": "completion", "cached_price": "input_cache_read"}
        facts |= {name: _per_million(pricing.get(key)) for name, key in prices.items()}
    if row.get("remote_host") or facts.get("input_price") or facts.get("output_price"):
        facts["runs_elsewhere"] = True
    elif "meta" in row or "max_model_len" in row:  # llama.cpp and vLLM hold the weights, under whatever name
        facts["runs_elsewhere"] = False
    if modalities := (row.get("architecture") or {}).get("input_modalities"):
        facts["supports_images"] = "image" in modalities
    if accepted := row.get("supported_parameters"):
        facts["supports_extended_thinking"] = "reasoning" in accepted
        facts["supports_json_mode"] = "structured_outputs" in accepted
        facts["supports_temperature"] = "temperature" in accepted
    return facts


def _per_million(price: str | float | None) -> float | None:
    """Convert a price per token to one per million. A router whose price depends on the route gives -1."""
    return None if price is None or float(price) < 0 else round(float(price) * 1e6, 6)


def _gemini(row: Json) -> Json:
    return {
        "model_name": row["name"].removeprefix("models/"),
        "context_window": row.get("inputTokenLimit"),
        "max_output_tokens": row.get("outputTokenLimit"),
        "supports_extended_thinking": row.get("thinking"),
    }


def _anthropic(row: Json) -> Json:
    able = row.get("capabilities") or {}

    def has(group: Json | None, name: str) -> bool | None:
        return ((group or {}).get(name) or {}).get("supported")

    adaptive = has((able.get("thinking") or {}).get("types"), "adaptive")
    return {
        "model_name": row["id"],
        "context_window": row.get("max_input_tokens"),
        "max_output_tokens": row.get("max_tokens"),
        "supports_images": has(able, "image_input"),
        "supports_json_mode": has(able, "structured_outputs"),
        "supports_extended_thinking": has(able, "thinking"),
        "reasoning_efforts": [e for e in get_args(Effort) if has(able.get("effort"), e)] if adaptive else None,
        "max_thinking_tokens": 32_000 if adaptive is False else None,
    }


def _with(entry: CatalogueEntry, **facts: object) -> CatalogueEntry:
    return CatalogueEntry.model_validate(present(model_name=entry.model_name, **facts)).over(entry)


async def _llama_cpp(connection: Connection, root: str, listing: ModelListing) -> ModelListing:
    properties = await get_json(connection, f"{root}/props")
    window = properties["default_generation_settings"]["n_ctx"] or None
    vision = (properties.get("modalities") or {}).get("vision")
    return ModelListing(entries=tuple(_with(e, context_window=window, supports_images=vision) for e in listing.entries))


async def _ollama(connection: Connection, root: str, listing: ModelListing) -> ModelListing:
    loaded = {
        row["name"]: row.get("context_length") for row in (await get_json(connection, f"{root}/api/ps"))["models"]
    }

    remote_hosts = {}
    with suppress(*WIRE_ERRORS):  # /api/show tells as well
        tags = await get_json(connection, f"{root}/api/tags")
        remote_hosts = {row["name"]: row.get("remote_host") for row in tags["models"]}

    async def describe(entry: CatalogueEntry) -> CatalogueEntry | None:
        name = entry.model_name
        is_remote = bool(remote_hosts.get(name)) or has_cloud_tag(name)
        try:
            shown = await get_json(connection, f"{root}/api/show", json={"model": name})
        except WIRE_ERRORS:  # for a cloud model it asks ollama.com, which may be out of reach
            return _with(entry, runs_elsewhere=True) if is_remote else entry
        able = shown.get("capabilities") or ["completion"]
        if "completion" not in able:
            return None
        is_remote = is_remote or bool(shown.get("remote_host"))
        return _with(
            entry,
            context_window=_ollama_window(shown, loaded.get(name), is_remote=is_remote),
            runs_elsewhere=is_remote,
            supports_images="vision" in able,
            supports_extended_thinking="thinking" in able,
        )

    return ModelListing(
        entries=tuple(filter(None, await asyncio.gather(*map(describe, listing.entries)))), wire="ollama"
    )


def _ollama_window(shown: Json, loaded: int | None, *, is_remote: bool) -> int | None:
    """The window that a model runs with. One in the cloud has all that it was trained for."""
    trained = [size for name, size in (shown.get("model_info") or {}).items() if name.endswith(".context_length")]
    if is_remote:
        return min(trained, default=None)
    pinned = re.search(r"num_ctx\s+(\d+)", shown.get("parameters", ""))
    return loaded or min([int(pinned[1]) if pinned else _OLLAMA_UNLOADED_WINDOW, *trained])


async def _lm_studio(connection: Connection, root: str, listing: ModelListing) -> ModelListing:
    rows = {row["key"]: row for row in (await get_json(connection, f"{root}/api/v1/models"))["models"]}

    def describe(entry: CatalogueEntry) -> CatalogueEntry:
        row = rows.get(entry.model_name, {})
        loaded = [instance["config"]["context_length"] for instance in row.get("loaded_instances", ())]
        window = min(loaded, default=row.get("max_context_length"))
        vision = (row.get("capabilities") or {}).get("vision")
        return _with(entry, context_window=window, supports_images=vision, runs_elsewhere=False if row else None)

    return ModelListing(entries=tuple(map(describe, listing.entries)))
