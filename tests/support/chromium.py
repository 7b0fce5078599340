"""Just enough of the DevTools protocol to open a file in headless Chromium and run a script in it."""

import json
import os
import subprocess
from contextlib import contextmanager

from awkward import plain_environment

_FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-first-run",
]


class Tab:
    def __init__(self, process):
        self._process, self._events, self._session = process, [], {}
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self._call(f"{domain}.enable")

    def _receive(self):
        message = bytearray()
        while (byte := self._process.stdout.read(1)) != b"\0":
            assert byte, "Chromium has stopped"
            message += byte
        self._events.append(json.loads(message))
        return self._events[-1]

    def _call(self, method, **parameters):
        self._process.stdin.write(
            json.dumps({"id": 1, "method": method, "params": parameters, **self._session}).encode()
        )
        self._process.stdin.write(b"\0")
        self._process.stdin.flush()
        while "id" not in (answer := self._receive()):
            pass
        assert "result" in answer, answer
        return answer["result"]

    def events(self, *methods):
        """Since the page was opened."""
        return [event["params"] for event in self._events if event.get("method") in methods]

    def open(self, path):
        self._events.clear()
        self._call("Page.navigate", url=path.as_uri())
        while self.run("location.href + document.readyState") != f"{path.as_uri()}complete":
            pass

    def emulate(self, media, width):
        self._call("Emulation.setEmulatedMedia", media=media)
        self._call("Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False)

    def run(self, script):
        answer = self._call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        """What a reader sees in each matching element."""
        return self.run(f"[...document.querySelectorAll({json.dumps(selector)})].map((found) => found.innerText)")

    def click(self, selector):
        self.run(f"document.querySelector({json.dumps(selector)}).click()")

    def type(self, selector, text):
        self.run(f"document.querySelector({json.dumps(selector)}).focus()")
        self._call("Input.insertText", text=text)


@contextmanager
def new_tab(executable, profile):
    flags = [*_FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]  # root cannot have one
    # Chromium takes commands on descriptor 3, and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", executable, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=plain_environment()) as process:
        try:
            yield Tab(process)
            process.communicate(timeout=30)  # it tidies up and stops when its input ends
        finally:
            process.terminate()
