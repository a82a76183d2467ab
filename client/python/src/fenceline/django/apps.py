"""Hooks into Django: the end of each transaction, and the start of each request and Celery task."""

import functools
import importlib.util
from collections.abc import Callable
from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import request_started
from django.db.backends.base.base import BaseDatabaseWrapper as Database

from .._core import Core
from .._errors import LeaseLostError
from .._waiting import BLOCKING, run
from ._acquiring import Transactions
from ._ties import has, in_use, start_job, ties_of

_SAFEGUARDS = {"outlast_transaction", "commit_guard", "deadlock_check"}


def _guard(database: Database) -> None:
    for tie in dict.fromkeys(ties_of(database) + in_use()) if has("commit_guard") else ():
        held = tie.held
        if held.request.long_lived or held.is_inherited:
            continue
        tie.bind(database)  # A release from another thread now waits for this commit.
        run(held.confirm(BLOCKING))
        if held.loss:
            hint = "" if held.is_in_block else ". If this lock is not meant to guard commits, set long_lived"
            raise LeaseLostError(f"the transaction was rolled back: {held.loss}{hint}") from held.loss
        if tie.is_abandoned:
            raise LeaseLostError(f"the transaction was rolled back: the block with {held.request.name!r} was cancelled")


def _ending_transactions(method: Callable[[Database], None], commits: bool) -> Callable[[Database], None]:
    """Django has no signal before a commit or after a rollback, so its methods are wrapped."""

    @functools.wraps(method)
    def wrapper(database: Database) -> None:
        try:
            if commits and not database.in_atomic_block:
                try:
                    _guard(database)
                except BaseException:
                    database.rollback()
                    raise
            method(database)
        finally:
            ties = ties_of(database)
            while ties and (not database.in_atomic_block or database.closed_in_transaction):
                if not (tie := ties.pop()).held.is_inherited:
                    tie.unbind(database)

    return wrapper


def _start_celery_task(task: Any, **_: object) -> None:
    if not task.request.is_eager:
        start_job()


class FencelineConfig(AppConfig):
    name = "fenceline.django"
    label = "fenceline"

    def ready(self) -> None:
        if not set(getattr(settings, "FENCELINE_WITHOUT", ())) <= _SAFEGUARDS:
            raise ImproperlyConfigured(f"FENCELINE_WITHOUT must be a list of some of {sorted(_SAFEGUARDS)}")
        if Core.transactions:
            return
        Core.transactions = Transactions()
        for name in ("commit", "rollback", "close"):
            setattr(Database, name, _ending_transactions(getattr(Database, name), commits=name == "commit"))
        request_started.connect(start_job)
        if importlib.util.find_spec("celery"):
            importlib.import_module("celery.signals").task_prerun.connect(_start_celery_task)
