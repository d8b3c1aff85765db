"""The steps that the namespace back end answers in its own way wherever they are aimed. See docs/backends.md."""

IOCTLS = {"setversion", "encrypt", "verity", "subvolume", "remove-subvolume", "snapshot"}


def namespace_answer(words):
    """The exact answer, which leaves no event, or None if it is the same as on BPF-LSM."""
    if words[0] in IOCTLS:
        return "ENOTTY"
    # Both name another user, who has no id in the sandbox's user namespace.
    if words[0] == "setacl" or words[:2] == ["child", "setuid"]:
        return "EINVAL"
    return None
