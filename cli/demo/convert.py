"""Download SmolLM2 and write it as 8-bit GGUF. Runs in an environment of its own: `convert.py MODEL OUTPUT`."""

import json
import struct
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download


def _json(model: str, name: str) -> Any:
    return json.loads(Path(hf_hub_download(model, name)).read_text(encoding="utf-8"))


def _describe(writer: Any, config: Any) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def _add_tokenizer(writer: Any, tokenizer: Any, chat_template: str) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    kinds = [gguf.TokenType.CONTROL if i in special else gguf.TokenType.NORMAL for i in range(len(vocabulary))]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(kinds)
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat_template)


def _add_tensors(writer: Any, config: Any, safetensors: bytes) -> None:
    (header_size,) = struct.unpack_from("<Q", safetensors)
    header = json.loads(safetensors[8 : 8 + header_size])
    header.pop("__metadata__", None)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary_heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    q8 = gguf.GGMLQuantizationType.Q8_0
    for name, stored in header.items():
        if stored["dtype"] != "BF16":
            sys.exit(f"{name} is {stored['dtype']}, and only BF16 can be converted.")
        start, end = stored["data_offsets"]
        halves = np.frombuffer(safetensors, "<u2", (end - start) // 2, 8 + header_size + start)
        tensor = (halves.astype("<u4") << 16).view("<f4").reshape(stored["shape"])
        if heads := rotary_heads.get(name.split(".")[-2]):
            # llama.cpp wants each head's two rotary halves interleaved.
            tensor = tensor.reshape(heads, 2, -1, tensor.shape[1]).transpose(0, 2, 1, 3).reshape(tensor.shape)
        target = names.get_name(name, try_suffixes=(".weight",))
        if tensor.ndim == 1:
            writer.add_tensor(target, tensor)
        else:
            writer.add_tensor(target, gguf.quantize(tensor, q8), raw_dtype=q8)


def convert(model: str, output: str) -> None:
    """Download a model from Hugging Face, and write it to `output`."""
    config = _json(model, "config.json")
    writer = gguf.GGUFWriter(output, "llama")
    _describe(writer, config)
    _add_tokenizer(writer, _json(model, "tokenizer.json"), _json(model, "tokenizer_config.json")["chat_template"])
    _add_tensors(writer, config, Path(hf_hub_download(model, "model.safetensors")).read_bytes())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(*sys.argv[1:])
