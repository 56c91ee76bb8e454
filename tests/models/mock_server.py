"""An OpenAI-compatible server on loopback, for faults that a real one will not make to order."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, finish_reason="stop"):
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
    return 200, {"choices": [choice], "usage": usage}, {}


def calling(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    status, body, headers = completion(None, "tool_calls")
    body["choices"][0]["message"]["tool_calls"] = [{"id": "c", "function": function}]
    return status, body, headers


def failure(status, message, code=None, **headers):
    names = {name.replace("_", "-"): value for name, value in headers.items()}
    return status, {"error": {"message": message, "code": code}}, names


def right_answer(request):
    """For the `quiz` suite, whose text ends in its label."""
    label = "yes" if " yes" in request["messages"][-1]["content"] else "no"
    return completion(json.dumps({"answer": label}))


class MockServer(ThreadingHTTPServer):
    """Answers each request with `respond(request)`: a status, a body and headers."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.paths = [], []
        self.respond = right_answer
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def answers(self, *responses):
        """Give these in turn, then the right answer."""
        waiting = list(responses)
        self.respond = lambda request: waiting.pop(0) if waiting else right_answer(request)

    def handle_error(self, request, client_address):
        pass  # a client that gave up


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        self.server.paths.append(self.path)
        status, body, headers = self.server.respond(request)
        payload = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        usual = {"content-type": "application/json", "content-length": str(len(payload))}
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *args):
        pass
