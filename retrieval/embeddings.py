"""Sentence embeddings on the CPU, for the optional `semantic` extra, and the fusing of rankings."""

import hashlib
import threading
import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, Final, TypeVar

from cachetools import LRUCache

from conf.settings import Settings
from foundation.errors import ConfigError
from foundation.text import well_formed

K = TypeVar("K", bound=Hashable)

MODEL: Final = "Xenova/all-MiniLM-L6-v2"
FILES: Final = ("tokenizer.json", "onnx/model_quantized.onnx")

_WORD_PIECES = 256  # what the model was trained on
_CHARS = _WORD_PIECES * 8
_CACHED_VECTORS = 20_000  # about 35 MB
_RETRY_SECONDS = 300
_FUSION_OFFSET = 60


class Embedder:
    """Compares texts by their embeddings.

    It loads the model on first use. Its methods block, are safe across threads, and raise ConfigError.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._model: tuple[Any, Any] | None = None
        self._failure: tuple[float, str] | None = None
        self._vectors: LRUCache[bytes, Any] = LRUCache(_CACHED_VECTORS)

    def similarities(self, query: str, texts: Sequence[str]) -> list[float]:
        """Each text's cosine with the query. Only about the first 200 words of either count."""
        asked = self._vector(query)
        return [float(asked @ self._vector(text)) for text in texts]

    def similarities_within(self, seconds: float, query: str, texts: Sequence[str]) -> dict[int, float]:
        """The cosines, by position, of the texts seen before and of as many others as the time allows."""
        asked = self._vector(query)
        deadline = time.monotonic() + seconds
        return {
            position: float(asked @ self._vector(text))
            for position, text in enumerate(texts)
            if time.monotonic() < deadline or _key(text) in self._vectors
        }

    def _vector(self, text: str) -> Any:
        key = _key(text)
        with self._lock:
            if key not in self._vectors:
                self._vectors[key] = self._embed(well_formed(text[:_CHARS]))
            return self._vectors[key]

    def _embed(self, text: str) -> Any:
        """Embed one text. In a batch, a quantised model's output would depend on the other texts."""
        tokenizer, session = self._loaded()
        import numpy

        ids = numpy.array([tokenizer.encode(text).ids], dtype=numpy.int64)
        inputs = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        return mean / numpy.linalg.norm(mean)

    def _loaded(self) -> tuple[Any, Any]:
        if self._model is None:
            # Without a network, each attempt would hold up a call until it timed out.
            if self._failure and time.monotonic() < self._failure[0]:
                raise ConfigError(self._failure[1])
            try:
                self._model = _load(self._settings)
            except ConfigError as error:
                self._failure = (time.monotonic() + _RETRY_SECONDS, str(error))
                raise
        return self._model


def fuse(*rankings: Sequence[K]) -> list[K]:
    """Reciprocal rank fusion of lists that are each best first. Ties keep the order of the earlier list."""
    scores: defaultdict[K, float] = defaultdict(float)
    for ranking in rankings:
        for rank, item in enumerate(ranking, 1):
            scores[item] += 1 / (_FUSION_OFFSET + rank)
    return sorted(scores, key=lambda item: -scores[item])


def _key(text: str) -> bytes:
    return hashlib.blake2b(text[:_CHARS].encode("utf-8", "replace"), digest_size=16).digest()


def _load(settings: Settings) -> tuple[Any, Any]:
    try:
        import onnxruntime
        from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph, InvalidProtobuf
        from tokenizers import Tokenizer, Truncation

        vocabulary, weights = (_fetch(name, settings) for name in FILES)
    except ImportError as error:
        raise ConfigError(
            f"CONFER_SEMANTIC needs {error.name}, so ranking is by words alone. Install confer-mcp[semantic]."
        ) from error
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    try:
        tokenizer = Tokenizer.from_file(vocabulary)
        tokenizer.padding = None
        tokenizer.truncation = Truncation(_WORD_PIECES)
        return tokenizer.compile(), onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
    except (OSError, ValueError, Fail, InvalidArgument, InvalidGraph, InvalidProtobuf) as error:
        raise ConfigError(
            f"The files of {MODEL} are damaged, so ranking is by words alone. Run `hf download {MODEL}"
            f" {' '.join(FILES)} --force-download`."
        ) from error


def _fetch(name: str, settings: Settings) -> str:
    from httpx2 import HTTPError
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cache = settings.variable("HF_HUB_CACHE")
    cached = try_to_load_from_cache(MODEL, name, cache)
    if isinstance(cached, str):
        return cached
    offline = (settings.variable("HF_HUB_OFFLINE") or "").lower() in ("1", "true", "yes", "on")
    try:
        return hf_hub_download(MODEL, name, cache_dir=cache, local_files_only=offline)
    except (OSError, ValueError, RuntimeError, HTTPError) as error:  # its transfer libraries' too
        raise ConfigError(
            f"{MODEL} could not be fetched from Hugging Face ({type(error).__name__}), so ranking is by words alone."
            f" Run `hf download {MODEL} {' '.join(FILES)}` with a network, or unset CONFER_SEMANTIC."
        ) from error
