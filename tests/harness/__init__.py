"""What the guest's tests share. Their fixtures are in conftest.py."""

from .box import ADA, BOB, ROOT, Box, User
from .daemon import Daemon
from .disks import Disk, forget_inodes
from .results import Answer, Event, Events, Result
from .walls import Hidden, Refused, snapshot

__all__ = ["ADA", "BOB", "ROOT", "Answer", "Box", "Daemon", "Disk", "Event", "Events", "Hidden", "Refused",
           "Result", "User", "forget_inodes", "snapshot"]
