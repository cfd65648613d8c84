"""One HTTP batch of ReM's dev texts compared with `postil tag` on `tokens`, in CPU time."""

import json
import os
import sys
from urllib.parse import urlencode

from context import BenchmarkContext, Sentences
from timing import PROBES, Command, measure_command, print_table

JSON, FORM = "application/json", "application/x-www-form-urlencoded"
UPLOAD = (
    '--x\r\nContent-Disposition: form-data; name="file"; filename="a.tokens"\r\n\r\n{}\r\n--x--'
)
TOKENS, PRETOKENIZED = "`tokens`", "`/api/tag`, given tokens"


def build_commands(
    context: BenchmarkContext, name: str, sentences: Sentences
) -> dict[str, Command]:
    file = context.write_input(name, sentences).path
    tokens = file.read_text("utf-8")
    forms = [[token.form for token in sentence] for sentence in sentences]
    text = "\n\n".join(map(" ".join, forms))
    udpipe = {"input": "vertical", "tagger": "", "data": tokens}
    requests = {
        PRETOKENIZED: ("/api/tag", JSON, json.dumps({"sentences": forms})),
        "`/api/tag`, text": ("/api/tag", JSON, json.dumps({"text": text})),
        "`/api/file`": ("/api/file", "multipart/form-data; boundary=x", UPLOAD.format(tokens)),
        "`/process`": ("/process", FORM, urlencode(udpipe)),
        "`/pyrrha`": ("/pyrrha", FORM, urlencode({"data": text})),
    }
    commands = {TOKENS: context.build_tag_command(file)}
    client = [sys.executable, PROBES / "request.py", context.model]
    for index, (label, (path, content_type, body)) in enumerate(requests.items()):
        (body_file := file.with_suffix(f".body{index}")).write_bytes(body.encode())
        commands[label] = [*client, path, content_type, body_file]
    return commands


def measure_cpu_seconds(command: Command) -> float:
    """Return the CPU time of `command` and its child processes."""
    before = os.times()
    measure_command(command)
    return sum(os.times()[2:4]) - sum(before[2:4])


def measure_http(context: BenchmarkContext) -> None:
    """Start a new server for each run, so that its caches are empty."""
    batches = build_commands(context, "batch", context.truncate(context.dev, 100_000))
    startups = build_commands(context, "start", context.dev[:1])
    commands = batches | {"tag's start": startups[TOKENS], "serve's start": startups[PRETOKENIZED]}
    runs = [
        {n: measure_cpu_seconds(command) for n, command in commands.items()}
        for _ in range(context.round_count)
    ]
    fastest = {name: min(run[name] for run in runs) for name in commands}
    tag_seconds, startup = fastest[TOKENS] - fastest["tag's start"], fastest["serve's start"]
    print_table(
        ["request", "speed relative to `tokens`", "with both programs' start"],
        (
            [
                name,
                f"{tag_seconds / (fastest[name] - startup):.2f}",
                f"{fastest[TOKENS] / fastest[name]:.2f}",
            ]
            for name in batches
            if name != TOKENS
        ),
    )
