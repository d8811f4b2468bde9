"""The errors that end in one message and exit code 2, with no traceback."""

from rocm_accept.validators.model import InputError

__all__ = ["HostLost", "InputError", "NotReady"]


class NotReady(Exception):
    """Something that the work needs is missing or broken (an engine, an image, a download), not the GPU."""


class HostLost(NotReady):
    """A host cannot be reached, or stopped answering."""
