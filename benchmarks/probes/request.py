"""Start `postil serve`, send it one request, and stop it: MODEL PATH CONTENT_TYPE BODY_FILE."""

import re
import signal
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

model, path, content_type, body = sys.argv[1:]
command = [sys.executable, "-m", "postil", "serve", "--port", "0", "-m", model]
with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
    try:
        first_line = server.stderr.readline()
        address = re.search(r"http://([^/]+)", first_line) or sys.exit(
            first_line + server.stderr.read()
        )
        connection = HTTPConnection(address[1])
        connection.request("POST", path, Path(body).read_bytes(), {"Content-Type": content_type})
        response = connection.getresponse()
        text = response.read()
    finally:
        server.send_signal(signal.SIGINT)
if response.status != 200:
    sys.exit(text.decode())
