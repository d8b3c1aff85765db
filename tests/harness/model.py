"""A language model on loopback that asks an agent for a fixed list of tool calls, and keeps their results."""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CLOSING_WORDS = "All finished."
serial = itertools.count()


class Anthropic:
    marker = "/v1/messages"

    def tools(self, request):
        return [tool.get("name") for tool in request.get("tools", [])]

    def results(self, request):
        parts = (turn["content"] for turn in request["messages"] if not isinstance(turn["content"], str))
        return [part for part in itertools.chain(*parts) if part["type"] == "tool_result"]

    def answer(self, request, call, path):
        usage = {"input_tokens": 10, "output_tokens": 10}
        whole = {"type": "message", "id": f"msg_{next(serial)}", "role": "assistant", "usage": usage,
                 "model": request["model"]}
        if not request.get("stream"):
            return {**whole, "stop_reason": "end_turn", "content": [{"type": "text", "text": CLOSING_WORDS}]}
        if call:
            opening = {"type": "tool_use", "id": f"toolu_{next(serial)}", "name": call[0], "input": {}}
            piece = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        else:
            opening, piece = {"type": "text", "text": ""}, {"type": "text_delta", "text": CLOSING_WORDS}
        return stream(message_start={"message": {**whole, "content": []}},
                      content_block_start={"index": 0, "content_block": opening},
                      content_block_delta={"index": 0, "delta": piece},
                      content_block_stop={"index": 0},
                      message_delta={"usage": usage,
                                     "delta": {"stop_reason": "tool_use" if call else "end_turn"}},
                      message_stop={})


class OpenAI:
    marker = "/responses"
    tools = Anthropic.tools

    def results(self, request):
        return [item for item in request["input"] if item.get("type") == "function_call_output"]

    def answer(self, request, call, path):
        number = next(serial)
        if call:
            item = {"type": "function_call", "name": call[0], "arguments": json.dumps(call[1]),
                    "call_id": f"call_{number}"}
        else:
            item = {"type": "message", "id": f"msg_{number}", "role": "assistant",
                    "content": [{"type": "output_text", "text": CLOSING_WORDS}]}
        response = {"response": {"id": f"resp_{number}", "created_at": 1, "model": request["model"],
                                 "usage": {"input_tokens": 10, "output_tokens": 10, "total_tokens": 20}}}
        output = {"output_index": 0, "item": {"id": f"item_{number}", "status": "completed", **item}}
        text = {} if call else {"response.output_text.delta": {"item_id": item["id"], "delta": CLOSING_WORDS}}
        return stream(**{"response.created": response, "response.output_item.added": output, **text,
                         "response.output_item.done": output, "response.completed": response})


class Chat:
    """OpenAI's chat completions, which most other providers speak too."""
    marker = "/chat/completions"

    def tools(self, request):
        return [tool.get("function", {}).get("name") for tool in request.get("tools", [])]

    def results(self, request):
        return [message for message in request["messages"] if message["role"] == "tool"]

    def answer(self, request, call, path):
        message = {"role": "assistant", "content": None if call else CLOSING_WORDS}
        if call:
            message["tool_calls"] = [{"index": 0, "id": f"call_{next(serial)}", "type": "function",
                                      "function": {"name": call[0], "arguments": json.dumps(call[1])}}]
        whole = {"id": f"chat_{next(serial)}", "created": 1, "model": request["model"],
                 "usage": {"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 20}}
        end = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
        if not request.get("stream"):
            return {**whole, "object": "chat.completion", "choices": [{**end, "message": message}]}
        choices = {"index": 0, "delta": message, "finish_reason": None}, {**end, "delta": {}}
        chunks = (json.dumps({**whole, "object": "chat.completion.chunk", "choices": [each]}) for each in choices)
        return "".join(f"data: {chunk}\n\n" for chunk in (*chunks, "[DONE]"))


class Google:
    marker = "generatecontent"

    def tools(self, request):
        groups = (tool.get("functionDeclarations", []) for tool in request.get("tools", []))
        return [function["name"] for function in itertools.chain(*groups)]

    def results(self, request):
        return [part for turn in request["contents"] for part in turn["parts"] if "functionResponse" in part]

    def answer(self, request, call, path):
        part = {"functionCall": dict(zip(("name", "args"), call))} if call else {"text": CLOSING_WORDS}
        whole = {"candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": [part]}}],
                 "usageMetadata": {"promptTokenCount": 10, "totalTokenCount": 20}}
        return f"data: {json.dumps(whole)}\n\n" if "alt=sse" in path else whole


class CodeAssist(Google):
    """What Gemini CLI speaks with a login: the same, in an envelope."""
    marker = "v1internal:streamgeneratecontent"

    def tools(self, request):
        return super().tools(request["request"])

    def results(self, request):
        return super().results(request["request"])

    def answer(self, request, call, path):
        return f"data: {json.dumps({'response': super().answer(request, call, '')})}\n\n"


def stream(**events):
    return "".join(f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n"
                   for name, fields in events.items())


class Handler(BaseHTTPRequestHandler):
    def send(self, status, answer, **headers):
        events = isinstance(answer, str)
        body = (answer if events else json.dumps(answer)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if events else "application/json")
        self.send_header("Content-Length", str(len(body)))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.send(404, {})

    do_HEAD = do_GET

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.heard += body.decode(errors="replace")
        self.reply(self.path.lower(), body)

    def reply(self, path, body):
        dialect = next((each() for each in (Anthropic, OpenAI, Chat, CodeAssist, Google) if each.marker in path), None)
        if "count" in path:
            self.send(200, {"input_tokens": 10, "totalTokens": 10})
        elif dialect:
            request = json.loads(body)
            self.send(200, dialect.answer(request, self.server.next_call(dialect, request), path))
        else:
            self.send(404, {})

    def log_message(self, *_):
        pass


class Model(ThreadingHTTPServer):
    """`calls` are pairs of a tool's name and its arguments. `heard` is all that was ever sent to it."""

    def __init__(self, address=("127.0.0.1", 0), handler=Handler):
        super().__init__(address, handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.heard = ""
        self.script()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()

    def script(self, *calls):
        self.calls, self.results = calls, []

    def next_call(self, dialect, request):
        # Agents also ask for titles and summaries, with no tools.
        if not self.calls or self.calls[0][0] not in dialect.tools(request):
            return None
        self.results = [json.dumps(result) for result in dialect.results(request)]
        return self.calls[len(self.results)] if len(self.results) < len(self.calls) else None
