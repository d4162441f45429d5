"""Runs a command on a pseudo-terminal: terminal.py STEPS_FILE COMMAND...

STEPS_FILE holds a JSON list of [keys, awaited] pairs. Each step types its keys, then reads until
the awaited text appears or the command ends. Prints JSON: each step's output, and the exit status.
"""

import fcntl
import json
import os
import pty
import select
import signal
import struct
import sys
import termios
import time

PATIENCE_SECONDS = 60


def read_until(terminal: int, pending: bytes, awaited: bytes) -> tuple[bytes, bytes]:
    """Returns the output up to the end of `awaited`, and what came after it."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while awaited not in pending:
        if not select.select([terminal], [], [], max(0, deadline - time.monotonic()))[0]:
            raise TimeoutError(f"waited for {awaited!r}, got {pending!r}")
        try:
            pending += os.read(terminal, 65536)
        except OSError:  # the command has closed its terminal
            return pending, b""
    before, found, after = pending.partition(awaited)
    return before + found, after


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        steps = json.load(file)
    process, terminal = pty.fork()
    if process == 0:
        fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
        os.execvp(sys.argv[2], sys.argv[2:])
    outputs, pending = [], b""
    try:
        for keys, awaited in steps:
            os.write(terminal, keys.encode())
            output, pending = read_until(terminal, pending, awaited.encode())
            outputs.append(output.decode(errors="replace"))
    except TimeoutError:
        os.kill(process, signal.SIGKILL)
        raise
    finally:
        os.close(terminal)
    status = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
    json.dump({"outputs": outputs, "status": status}, sys.stdout)


main()
