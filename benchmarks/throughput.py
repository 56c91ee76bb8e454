"""How well a run uses a server that answers some requests with 429.

`python -m benchmarks.throughput` exits 1 if a target is missed.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from tests.models.mock_server import MockServer, failure, right_answer

WORKERS = 500
#: Of the limited servers: the requests that they take in a second.
RATE = 10


class Server(MockServer):
    """Takes `latency` seconds over each request that it `admits`."""

    request_queue_size = 2 * WORKERS
    samples, latency, target = 1_000, 2.0, 0.9
    measure = "of the server's rate"

    def __init__(self, headers):
        super().__init__()
        self.respond, self.headers, self.lock = self.answer, headers, threading.Lock()
        self.starts, self.in_flight = [], 0

    def answer(self, request):
        with self.lock:
            if not self.admits(now := time.monotonic()):
                return failure(429, "Too many requests", **self.headers)
            self.starts.append(now)
            self.in_flight += 1
        time.sleep(self.latency)
        with self.lock:
            self.in_flight -= 1
        return right_answer(request)

    def share(self):
        """From the first answer's start to the last one's end, so stragglers count."""
        return len(self.starts) / (self.starts[-1] - self.starts[0] + self.latency) / RATE


class Concurrency(Server):
    """So many requests at once."""

    def admits(self, now):
        return self.in_flight < RATE * self.latency


class TokenBucket(Server):
    """So many requests a second, in bursts of a second's worth."""

    tokens, filled = RATE, 0.0

    def admits(self, now):
        self.tokens, self.filled = min(self.tokens + (now - self.filled) * RATE, RATE), now
        admitted = self.tokens >= 1
        self.tokens -= admitted
        return admitted


class RandomRefusals(Server):
    """No limit, but one request in twenty is refused."""

    samples, latency, target = 2_000, 20.0, 0.5
    measure = "of the workers' calls in flight"
    chance = random.Random(0)

    def admits(self, now):
        return self.chance.random() >= 0.05

    def share(self):
        seconds = self.starts[-1] - self.starts[0] + self.latency
        return len(self.starts) * self.latency / seconds / WORKERS


SERVERS = {"concurrency": Concurrency, "rate": TokenBucket, "random": RandomRefusals}


def run(server):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = (f"{n} yes,yes\n{n} no,no\n" for n in range(server.samples // 2))
        (folder / "quiz.csv").write_text("text,label\n" + "".join(rows))
        suite = {"domain": "classification", "dataset": "quiz.csv", "num_workers": WORKERS}
        suite |= {"model": "mock", "base_url": server.url, "min_score": 1}
        (folder / "quiz.arena.yaml").write_text(json.dumps(suite))
        command = [sys.executable, "-m", "pytest", "-q", "quiz.arena.yaml"]
        ran = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if ran.returncode:
        sys.exit(f"Not every sample was answered:\n{ran.stdout[-2000:]}{ran.stderr[-2000:]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", choices=SERVERS, action="append")
    args = parser.parse_args()
    missed = False
    for name in args.server or SERVERS:
        for hint, headers in (("no Retry-After", {}), ("Retry-After: 1", {"retry_after": "1"})):
            with SERVERS[name](headers) as server:
                try:
                    run(server)
                finally:
                    server.shutdown()
            share, refused = server.share(), 1 - len(server.starts) / len(server.requests)
            missed |= share < server.target
            print(
                f"{name}, {hint}: {share:.0%} {server.measure} (target {server.target:.0%}); "
                f"{refused:.0%} of the requests were refused",
                flush=True,
            )
    sys.exit(missed)


if __name__ == "__main__":
    main()
