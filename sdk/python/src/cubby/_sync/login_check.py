# Code generated from _async/login_check.py by tools/make_sync.py. DO NOT EDIT.
"""Checks a sandbox's login when a batch's task ends."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from cubby._sync.sandbox import Sandbox
from cubby._results import advice_after_logout
from cubby.errors import CubbyError, LoggedOutError


@contextlib.contextmanager
def checking_login(sandbox: Sandbox, *, logs_out: bool) -> Iterator[None]:
    """Raise `LoggedOutError` after a block that succeeded, unless the sandbox kept its login.

    The check also runs after a failed block and with `logs_out`, where it does not affect the
    outcome, so that the next task does not trust a login that has ended.
    """
    try:
        yield
    except Exception as error:
        already_known = isinstance(error, CubbyError) and error.code == "logged_out"
        if not already_known:
            _login_problem(sandbox)
        raise
    problem = _login_problem(sandbox)
    if problem is not None and not logs_out:
        raise problem


def _login_problem(sandbox: Sandbox) -> LoggedOutError | None:
    """Return why the work done in a sandbox cannot be trusted, if there is a reason."""
    if not sandbox.info.profile:
        return None
    try:
        check = sandbox.check_login()
    except CubbyError as error:
        problem = LoggedOutError(
            f"the login could not be checked after the task, so do not trust its work: {error}",
            code="login_check_failed",
        )
        problem.__cause__ = error
        return problem
    if not check.logged_out and check.login != "required":
        return None
    advice = advice_after_logout(check.login)
    return LoggedOutError(f"the task lost its login, so do not trust its work; {advice}")
