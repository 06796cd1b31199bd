"""Facts about the ponds in the pillar."""

from salt.exceptions import SaltInvocationError

__func_alias__ = {"list_": "list"}


def list_():
    """The names of the ponds."""
    return sorted(__pillar__["ponds"])


def harvest(name):
    """The kilograms of salt that a pond yields."""
    if name not in __pillar__["ponds"]:
        raise SaltInvocationError(f"there is no pond named {name}")
    return __pillar__["ponds"][name]["area"] * __salt__["pillar.get"]("yield", 2)
