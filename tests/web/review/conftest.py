import re
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest
import uvicorn

import postil
from postil.web.review.app import create_app


@pytest.fixture
def serve_in_thread(toy_model):
    """Return a function that serves the review of a path from this process, and gives its URL."""
    with ExitStack() as stack:

        def serve(path):
            review = stack.enter_context(postil.open_review(path, toy_model))
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            server = uvicorn.Server(uvicorn.Config(create_app(review), log_config=None))
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return f"http://127.0.0.1:{listener.getsockname()[1]}/"

        yield serve


@pytest.fixture
def start_server():
    """Run `postil review` in a process of its own, and return the process and its URL."""
    processes = []

    def start(*arguments):
        command = [sys.executable, "-m", "postil", "review", "--no-browser", *map(str, arguments)]
        process = subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8")
        processes.append(process)
        log = ""
        for line in process.stderr:
            log += line
            if address := re.search(r"http://127\.0\.0\.1:\d+/", line):
                return process, address[0]
        pytest.fail(log)

    yield start
    for process in processes:
        process.kill()
        assert "Traceback" not in process.communicate()[1]
