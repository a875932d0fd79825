"""The embedding model for tests, which never download it."""

from retrieval.embeddings import FILES, MODEL
from tests.support.programs import unavailable


def semantic_variables():
    """Variables that switch embeddings on, offline, from the developer's Hugging Face cache."""
    remedy = f"install the semantic extra and run `hf download {MODEL} {' '.join(FILES)}`"
    try:
        from huggingface_hub import constants, try_to_load_from_cache
    except ImportError:
        unavailable(remedy)
    if not all(isinstance(try_to_load_from_cache(MODEL, name), str) for name in FILES):
        unavailable(remedy)
    return {"CONFER_SEMANTIC": "true", "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": constants.HF_HUB_CACHE}
