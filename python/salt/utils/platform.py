import os
import platform
import sys


def is_windows() -> bool:
    return sys.platform.startswith("win")


def is_linux() -> bool:
    return sys.platform.startswith("linux")


def is_darwin() -> bool:
    return sys.platform.startswith("darwin")


def is_freebsd() -> bool:
    return sys.platform.startswith("freebsd")


def is_netbsd() -> bool:
    return sys.platform.startswith("netbsd")


def is_openbsd() -> bool:
    return sys.platform.startswith("openbsd")


def is_sunos() -> bool:
    return sys.platform.startswith("sunos")


def is_smartos() -> bool:
    return is_sunos() and platform.version().startswith("joyent_")


def is_aix() -> bool:
    return sys.platform.startswith("aix")


def is_fedora() -> bool:
    return os.path.exists("/etc/fedora-release")


def is_photonos() -> bool:
    return os.path.exists("/etc/photon-release")


def is_aarch64() -> bool:
    return platform.machine() in ("aarch64", "arm64")


def is_proxy() -> bool:
    """saltern is never a proxy minion."""
    return False


def is_junos() -> bool:
    return sys.platform.startswith("freebsd") and platform.release().startswith("JNPR")


def spawning_platform() -> bool:
    import multiprocessing

    return multiprocessing.get_start_method() != "fork"
