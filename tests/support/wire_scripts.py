"""A scripted answer in each wire format: the events up to half its text, and the rest.

A `finish` of "stop" or "length" becomes the format's own word; any other is sent as it is.
"""

import json


def event(data, name=None):
    return (f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n"


def typed(kind, **fields):
    return event({"type": kind, **fields}, kind)


def _halves(say):
    half = len(say.text) // 2
    return say.text[:half], say.text[half:]


def chat(request, say):
    def chunk(choices, **more):
        head = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": request.model}
        return event(head | {"choices": choices} | more)

    def delta(text, finish=None):
        return chunk([{"index": 0, "delta": {"content": text}, "finish_reason": finish}])

    first, second = _halves(say)
    usage = {
        "prompt_tokens": say.usage[0],
        "completion_tokens": say.usage[1],
        "total_tokens": sum(say.usage),
        "prompt_tokens_details": {"cached_tokens": say.cached},
        "completion_tokens_details": {"reasoning_tokens": say.reasoning},
    }
    ending = chunk([], usage=usage) + "data: [DONE]\n\n" if say.finish else ""
    return delta(first), delta(second, say.finish) + ending


def responses(request, say):
    place = {"item_id": "msg", "output_index": 0, "content_index": 0}
    first, second = (typed("response.output_text.delta", delta=half, **place) for half in _halves(say))
    item = {"id": "msg", "type": "message", "role": "assistant", "content": []}
    whole = item | {"content": [{"type": "output_text", "text": say.text, "annotations": []}]}
    usage = {
        "input_tokens": say.usage[0],
        "output_tokens": say.usage[1],
        "total_tokens": sum(say.usage),
        "input_tokens_details": {"cached_tokens": say.cached},
        "output_tokens_details": {"reasoning_tokens": say.reasoning},
    }
    status = "completed" if say.finish == "stop" else "incomplete"
    details = None if say.finish == "stop" else {"reason": {"length": "max_output_tokens"}.get(say.finish, say.finish)}
    response = {"id": "resp", "status": status, "incomplete_details": details, "usage": usage, "output": [whole]}
    ending = typed("response.output_item.done", output_index=0, item=whole)
    ending += typed(f"response.{status}", response=response)
    opening = typed("response.created", response={"id": "resp", "status": "in_progress"})
    opening += typed("response.output_item.added", output_index=0, item=item)
    return opening + first, second + (ending if say.finish else "")


def anthropic(request, say):
    def start(index, kind):
        return typed("content_block_start", index=index, content_block={"type": kind, kind: ""})

    def delta(index, **fields):
        return typed("content_block_delta", index=index, delta=fields)

    first, second = (delta(1, type="text_delta", text=half) for half in _halves(say))
    usage = {"input_tokens": say.usage[0] - say.cached, "cache_read_input_tokens": say.cached, "output_tokens": 1}
    message = {"id": "msg", "type": "message", "role": "assistant", "model": request.model, "content": []}
    opening = typed("message_start", message=message | {"usage": usage}) + typed("ping")
    reason = {"stop": "end_turn", "length": "max_tokens"}.get(say.finish, say.finish)
    details = {"type": "refusal", "category": "cyber"} if reason == "refusal" else None
    used = {"input_tokens": None, "output_tokens": say.usage[1]}
    used["output_tokens_details"] = {"thinking_tokens": say.reasoning}
    ending = typed("content_block_stop", index=1)
    ending += typed("message_delta", delta={"stop_reason": reason, "stop_details": details}, usage=used)
    thought = start(0, "thinking") + delta(0, type="thinking_delta", thinking="A private thought.")
    thought += typed("content_block_stop", index=0) + start(1, "text")
    return opening + thought + first, second + (ending + typed("message_stop") if say.finish else "")


def gemini(request, say):
    first, second = _halves(say)
    usage = {
        "promptTokenCount": say.usage[0],
        "cachedContentTokenCount": say.cached,
        "candidatesTokenCount": say.usage[1] - say.reasoning,
        "thoughtsTokenCount": say.reasoning,
        "totalTokenCount": sum(say.usage),
    }
    parts = [{"text": "A private thought.", "thought": True}, {"text": first}]
    last = {"content": {"role": "model", "parts": [{"text": second}]}}
    reason = {"stop": "STOP", "length": "MAX_TOKENS"}.get(say.finish, say.finish)
    ending = {"candidates": [last | {"finishReason": reason}], "usageMetadata": usage}
    opening = {"candidates": [{"content": {"role": "model", "parts": parts}}]}
    return event(opening), event(ending if say.finish else {"candidates": [last]})


def ollama(request, say):
    first, second = (json.dumps({"message": {"content": half}, "done": False}) + "\n" for half in _halves(say))
    ending = {"done": True, "done_reason": say.finish, "prompt_eval_count": say.usage[0], "eval_count": say.usage[1]}
    return first, second + (json.dumps(ending) + "\n" if say.finish else "")


_ROUTES = {
    "/chat/completions": chat,
    "/responses": responses,
    "/v1/messages": anthropic,
    ":streamGenerateContent": gemini,
    "/api/chat": ollama,
}


def script_for(route):
    return next((script for ending, script in _ROUTES.items() if route.endswith(ending)), None)
