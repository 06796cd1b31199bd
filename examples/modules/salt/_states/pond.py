"""Signs for ponds."""


def __virtual__():
    return "pond.harvest" in __salt__, "the pond execution module is missing"


def signed(name, folder):
    """Keeps a sign with the pond's harvest in a folder."""
    text = f"{name}: {__salt__['pond.harvest'](name)} kg"
    report = __states__["file.managed"](f"{folder}/{name}.txt", contents=text, makedirs=True)
    return {**report, "name": name}
