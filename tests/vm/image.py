"""Builds the disk and the kernel of the virtual machine, and keeps them for the next time."""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

SUITE = "bookworm"
PACKAGES = (
    "cron dbus e2fsprogs iproute2 iptables iptables-persistent kmod locales nftables postfix procps python3 "
    "systemd systemd-sysv tzdata udev"
)
# This kernel has NVMe and ext4 built in, so it boots without an initrd.
KERNEL = "linux-image-cloud-amd64"
GUEST_FILES = Path(__file__).with_name("guest")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "saltern-ci" / "vm"


class UnavailableError(Exception):
    """This machine lacks something."""


@dataclass(frozen=True)
class Image:
    kernel: Path
    disk: Path


def require(*programs: str) -> None:
    if missing := [program for program in programs if not shutil.which(program)]:
        raise UnavailableError(f"needs {' and '.join(missing)}")


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def mirror() -> list[str]:
    """The Debian mirror that apt uses here. Without one, debootstrap takes its default."""
    if not shutil.which("apt-get"):
        return []
    return output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()[:1]


def bootstrap(root: Path) -> None:
    shutil.rmtree(root, ignore_errors=True)
    # Whatever an install script mounts, starts or renames stays in these namespaces.
    apart = ("unshare", "--mount", "--pid", "--uts", "--ipc", "--fork", "--kill-child", "--mount-proc")
    included = "--include=" + ",".join(PACKAGES.split())
    run(*apart, "debootstrap", "--variant=minbase", included, SUITE, root, *mirror())


def add_kernel(root: Path) -> None:
    """Unpacks the kernel. Installing it would bring the tools that make an initrd, and run them."""
    run("chroot", root, "apt-get", "update", "-q")
    package = re.findall(r"Depends: (\S+)", output("chroot", root, "apt-cache", "depends", KERNEL))[0]
    script = """
        cd /tmp && apt-get download -q "$1"
        dpkg-deb --fsys-tarfile "$1"_*.deb | tar -x --keep-directory-symlink -C /
        depmod "${1#linux-image-}"
        apt-get clean && rm -r "$1"_*.deb /var/lib/apt/lists/*
    """
    run("chroot", root, "sh", "-ec", script, "sh", package)


def make_disk(root: Path, disk: Path) -> None:
    tree = CACHE / "tree"
    shutil.rmtree(tree, ignore_errors=True)
    run("cp", "--archive", root, tree)
    shutil.copytree(GUEST_FILES, tree / "opt/vm")
    run("chroot", tree, "sh", "-e", "/opt/vm/prepare.sh")
    unfinished = disk.with_suffix(".new")
    unfinished.unlink(missing_ok=True)
    unfinished.touch()
    run("mke2fs", "-q", "-t", "ext4", "-E", "lazy_itable_init=0", "-d", tree, unfinished, "4G")
    unfinished.replace(disk)
    shutil.rmtree(tree)


def build() -> Image:
    """Makes what is missing or out of date. A change to the guest's files needs no new download."""
    CACHE.mkdir(parents=True, exist_ok=True)
    root, stamp = CACHE / "root", CACHE / "packages"
    wanted = f"{SUITE} {KERNEL} {PACKAGES}"
    digest = hashlib.sha256(wanted.encode())
    for file in sorted(GUEST_FILES.glob("*.*")):
        digest.update(file.read_bytes())
    disk = CACHE / f"{digest.hexdigest()[:16]}.img"

    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not disk.exists() and (os.geteuid() != 0 or os.uname().machine != "x86_64"):
            raise UnavailableError("building the image needs root, on x86-64")
        if not stamp.exists() or stamp.read_text() != wanted:
            require("debootstrap", "mke2fs", "unshare")
            stamp.unlink(missing_ok=True)
            bootstrap(root)
            add_kernel(root)
            stamp.write_text(wanted)
        if not disk.exists():
            for old in CACHE.glob("*.img"):
                old.unlink()
            make_disk(root, disk)
    return Image(next(root.glob("boot/vmlinuz-*")), disk)
