"""Makes locks follow Django's transactions. Add "fenceline.django" to INSTALLED_APPS."""

from ._ties import start_job

__all__ = ["start_job"]
