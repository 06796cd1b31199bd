"""Runs the host's commands in the guest, one at a time.

Each way, a frame is a letter, a length of four bytes and so many bytes. The host sends `i` with a piece of
input, and then `c` with the command as JSON. The guest sends `r` once it is ready, `o` and `e` with output,
and `s` with the exit status.
"""

import json
import os
import select
import struct
import subprocess
from typing import BinaryIO

ENVIRONMENT = {
    "HOME": "/root",
    "LANG": "C.UTF-8",
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
}
HEADER = struct.Struct("<cI")


def send(host: BinaryIO, kind: bytes, data: bytes = b"") -> None:
    host.write(HEADER.pack(kind, len(data)) + data)
    host.flush()


def run(host: BinaryIO, command: list[str], given: BinaryIO) -> int:
    # `env` says so, with a shell's status, if there is no such program.
    with subprocess.Popen(
        ["env", "--", *command], stdin=given, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=ENVIRONMENT
    ) as child:
        kinds, ended = {child.stdout: b"o", child.stderr: b"e"}, os.pidfd_open(child.pid)
        # What the command left running may hold the pipes, so their end is not waited for.
        while (ready := select.select([*kinds, ended], [], [])[0]) != [ended]:
            for pipe in kinds.keys() & ready:
                if data := os.read(pipe.fileno(), 1 << 16):
                    send(host, kinds[pipe], data)
                else:
                    del kinds[pipe]
        os.close(ended)
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


def main() -> None:
    port = os.open("/dev/virtio-ports/host", os.O_RDWR)
    with open(port, "rb") as orders, open(port, "wb", closefd=False) as host:
        send(host, b"r")
        while True:
            with open(os.open("/var/tmp", os.O_TMPFILE | os.O_RDWR), "r+b") as given:
                while True:
                    kind, size = HEADER.unpack(orders.read(HEADER.size))
                    if kind == b"c":
                        break
                    given.write(orders.read(size))
                given.seek(0)
                send(host, b"s", b"%d" % run(host, json.loads(orders.read(size)), given))


main()
