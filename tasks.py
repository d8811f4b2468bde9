"""Invoke's entry point."""

from rocm_accept.tasks import namespace

__all__ = ["namespace"]
