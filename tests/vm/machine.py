"""A virtual machine in software emulation, without a network, on a disk that is thrown away with it."""

import json
import socket
import struct
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

from image import Image

KERNEL_ARGUMENTS = (
    "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet panic=-1 mitigations=off no_timer_check tsc=reliable "
    "cryptomgr.notests init_on_alloc=0 apparmor=0 audit=0"
)
# The frames are described in guest/agent.py.
HEADER = struct.Struct("<cI")


class MachineError(Exception):
    """The machine stopped, or fell silent."""


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str
    stderr: str


class Machine:
    """`patience` is the seconds for which the guest may say nothing, and `memory` is in MiB."""

    def __init__(self, image: Image, memory: int = 1024, cpus: int = 1, patience: float = 300) -> None:
        self.image, self.memory, self.cpus, self.patience = image, memory, cpus, patience
        self.qemu: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.scratch = tempfile.TemporaryDirectory(prefix="saltern-vm-")
        self.disk, self.console = (Path(self.scratch.name, name) for name in ("disk", "console"))
        overlay = ["-f", "qcow2", "-F", "raw", "-b", self.image.disk, self.disk]
        try:
            subprocess.run(["qemu-img", "create", "-q", *overlay], check=True)
            self.boot()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.cut_power()
        self.scratch.cleanup()

    def boot(self) -> None:
        self.cut_power()
        ours, theirs = socket.socketpair()
        options = {
            "-machine": "q35,sata=off,smbus=off,usb=off",
            "-accel": "tcg,tb-size=512",
            "-cpu": "qemu64,+rdrand",
            "-smp": str(self.cpus),
            "-m": str(self.memory),
            "-nic": "none",
            "-display": "none",
            "-serial": f"file:{self.console}",
            "-kernel": str(self.image.kernel),
            "-append": KERNEL_ARGUMENTS,
            # A flush still leaves qemu, so it outlasts a cut. Only the host's own disk is not waited for.
            "-drive": f"id=disk,if=none,format=qcow2,cache=unsafe,file={self.disk}",
            "-chardev": f"socket,id=host,fd={theirs.fileno()}",
        }
        devices = ["nvme,drive=disk,serial=root", "virtio-serial", "virtserialport,chardev=host,name=host"]
        command = ["setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64", "-nodefaults", "-no-reboot"]
        for option in [*options.items(), *(("-device", device) for device in devices)]:
            command += option
        with ours, theirs:
            self.qemu = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])
            ours.settimeout(self.patience)
            self.port = ours.makefile("rwb")
        self.receive()

    def cut_power(self) -> None:
        """What the guest had not sent to its disk is lost."""
        if self.qemu:
            self.qemu.kill()
            self.qemu.wait()
            self.port.close()
            self.qemu = None

    def wait_until_off(self) -> str:
        """Waits for the guest to restart or turn itself off, and returns what its console showed."""
        assert self.qemu
        self.qemu.wait(self.patience)
        return self.shown()

    def shown(self) -> str:
        return self.console.read_text(errors="replace") if self.console.exists() else ""

    def send(self, kind: bytes, data: bytes) -> None:
        self.port.write(HEADER.pack(kind, len(data)) + data)
        self.port.flush()

    def receive(self) -> tuple[bytes, bytes]:
        try:
            kind, size = HEADER.unpack(self.port.read(HEADER.size))
            return kind, self.port.read(size)
        except (OSError, struct.error) as error:
            what = f"said nothing for {self.patience:g} s" if isinstance(error, TimeoutError) else "stopped"
            raise MachineError(f"the machine {what}. Its console:\n{self.shown()[-4000:]}") from None

    def stream(self, command: list[str], given: BinaryIO | None = None) -> Iterator[tuple[bytes, bytes]]:
        """Runs a command as root. Yields `o` and `e` with its output, and at last `s` with its status."""
        while given and (piece := given.read(1 << 20)):
            self.send(b"i", piece)
        self.send(b"c", json.dumps(command).encode())
        kind = None
        while kind != b"s":
            kind, data = self.receive()
            yield kind, data

    def run(self, command: list[str], given: BinaryIO | None = None) -> Outcome:
        said = {b"s": b"", b"o": b"", b"e": b""}
        for kind, data in self.stream(command, given):
            said[kind] += data
        return Outcome(int(said[b"s"]), *(said[kind].decode(errors="replace") for kind in (b"o", b"e")))

    def copy_in(self, source: Path, place: str) -> None:
        """Copies a file or a folder of this machine to an absolute path in the guest."""
        with tempfile.TemporaryFile() as packed:
            with tarfile.open(fileobj=packed, mode="w") as archive:
                archive.add(source.resolve(), place)
            packed.seek(0)
            unpacking = self.run(["tar", "-xC", "/", "--no-same-owner", "--keep-directory-symlink"], packed)
        if unpacking.status:
            raise MachineError(f"cannot copy {source} to {place}: {unpacking.stderr}")
