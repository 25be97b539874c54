"""Running a native call that ignores signals without delaying Ctrl-C."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread


def submit_daemon_task[Result](function: Callable[[], Result]) -> Future[Result]:
    """Call `function` in a daemon thread, for which the interpreter, unlike an executor, does not wait."""
    future: Future[Result] = Future()

    def run_task() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run_task, daemon=True).start()
    return future
