"""The errors that users see. `cli` alone turns them into a message and an exit status."""

import errno


class WheelproofError(Exception):
    """A problem, and what the user can do about it."""

    exit_status = 1

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(problem)
        self.problem = problem
        self.remedy = remedy
        self.results: dict[str, object] = {}
        """What --json prints beside the error: whatever the command got done all the same."""


class BadInput(WheelproofError):
    """A file or an argument is wrong."""

    exit_status = 2


class CannotJudge(WheelproofError):
    """This machine is in the way, so nothing can be said about the wheels."""

    exit_status = 3


class CannotJudgeSet(CannotJudge):
    """Only this one set cannot be judged here. A search goes on with other candidates."""


class Interrupted(BaseException):
    """A signal asked us to stop. Not an Exception, so that only cleanup code sees it."""

    def __init__(self, signum: int) -> None:
        super().__init__(signum)
        self.signum = signum


def with_remedy(error: WheelproofError | OSError) -> WheelproofError:
    if isinstance(error, WheelproofError):
        return error
    problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    if error.errno in (errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.ENOENT, errno.ENAMETOOLONG):
        return BadInput(problem, "Check the path.")
    return CannotJudge(problem, "Check the free disk space and the permissions, then run again.")
