"""Starting `serve` as a user would, on a free port of loopback."""

import os
import random
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx2

CONFIG = """<View><Labels name="ner" toName="body"><Label value="PER"/><Label value="LOC"/></Labels>
<Text name="body" value="$note"/></View>"""


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


@contextmanager
def serving(log, *arguments, **environment):
    """Yields a client of the server, whose output goes to the file `log`."""
    command = [
        sys.executable,
        "-m",
        "spacy",
        "nerstack",
        "serve",
        "--port",
        "0",
        *map(str, arguments),
    ]
    with log.open("w") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, env=os.environ | environment)
    try:
        address = wait_for(lambda: process.poll() or re.search(r"http://\S+", log.read_text()))
        assert process.poll() is None, log.read_text()
        with httpx2.Client(base_url=address[0], trust_env=False, timeout=60) as client:
            yield client
    finally:
        process.terminate()
        process.wait(60)


def made_up_note(number):
    """A text, and the regions that an annotator would mark in it."""
    rng = random.Random(number)
    words = ["".join(rng.choices(["ka", "lo", "mi", "ru", "ve"], k=3)).title() for _ in range(3)]
    name, city = " ".join(words[:2]), words[2]
    text = f"😀 {name} flew to {city} on day {number}."
    values = [
        {"start": (at := text.rindex(own)), "end": at + len(own), "text": own, "labels": [label]}
        for own, label in ((name, "PER"), (city, "LOC"))
    ]
    return text, [
        {"from_name": "ner", "to_name": "body", "type": "labels", "value": v} for v in values
    ]


def marked(regions):
    return [(own["from_name"], own["to_name"], own["value"]) for own in regions]
