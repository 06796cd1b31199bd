from __future__ import annotations

import os
import sys

from saltern_host.process import user as get_user

__all__ = ["get_gid", "get_uid", "get_user"]


def get_uid(user: str | None = None) -> int | None:
    if sys.platform == "win32":
        return None
    else:
        import pwd

        try:
            return os.geteuid() if user is None else pwd.getpwnam(user).pw_uid
        except KeyError:
            return None


def get_gid(group: str | None = None) -> int | None:
    if sys.platform == "win32":
        return None
    else:
        import grp

        try:
            return os.getegid() if group is None else grp.getgrnam(group).gr_gid
        except KeyError:
            return None
