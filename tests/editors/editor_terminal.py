"""An editor in a tmux of its own: type at it, and read its screen."""

import re
import subprocess
import time

LIMIT_SECONDS = 120


class Terminal:
    def __init__(self, socket, folder, command):
        self.socket = socket
        self.tmux("new-session", "-d", "-x", "160", "-y", "50", "-c", folder, *command)

    def tmux(self, *args):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *args]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def enter(self, text):
        self.press("-l", text)
        self.press("Enter")

    def wait(self, condition, what):
        deadline = time.monotonic() + LIMIT_SECONDS
        while not (found := condition()):
            assert time.monotonic() < deadline, f"Waited in vain for {what}:\n{self.screen()}"
            time.sleep(0.2)
        return found

    def see(self, pattern):
        return self.wait(lambda: re.search(pattern, self.screen()), pattern)
