"""Simulated time, and threads that run one at a time in an order that only the seed decides."""

from heapq import heappop, heappush
from itertools import count

from greenlet import getcurrent, greenlet


class Violation(BaseException):
    """A promise was broken. Not an Exception, so that the code under test cannot swallow it."""

    def __init__(self, rule, detail):
        super().__init__(f"{rule}: {detail}")
        self.rule = rule


def require(holds, rule, detail):
    if not holds:
        raise Violation(rule, detail)


class Scheduler:
    def __init__(self):
        self.now = 0.0
        self._agenda, self._order, self._threads = [], count(), []
        self._main = getcurrent()

    def after(self, seconds, action):
        heappush(self._agenda, (self.now + seconds, next(self._order), action))

    def spawn(self, job, seconds=0.0):
        thread = greenlet(job, self._main)
        self._threads.append(thread)
        self.after(seconds, lambda: thread.dead or thread.switch())
        return thread

    def sleep(self, seconds):
        thread = getcurrent()
        self.after(seconds, lambda: thread.dead or thread.switch())
        self.park()

    def park(self):
        self._main.switch()

    def kill(self, threads):
        """Each stops where it is waiting. Only for the scheduler's own thread, as in `after`."""
        for thread in threads:
            if not thread.dead:
                thread.throw()

    def run(self, job):
        thread = self.spawn(job)
        try:
            while not thread.dead:
                self.now, _, action = heappop(self._agenda)
                action()
        finally:
            self.kill(self._threads)
            self._agenda.clear()


class Mailbox:
    """A queue with one reader."""

    def __init__(self, scheduler):
        self._scheduler, self._reader = scheduler, None
        self.items = []

    def put(self, item):
        self.items.append(item)
        self._wake_after(0)

    def take(self, most=1, timeout=None):
        if not self.items:
            self._reader = [getcurrent()]  # A new list for each wait, so that an old time-out wakes nobody.
            if timeout is not None:
                self._wake_after(timeout)
            self._scheduler.park()
        taken, self.items = self.items[:most], self.items[most:]
        return taken

    def _wake_after(self, seconds):
        reader = self._reader

        def wake():
            if self._reader is reader:
                self._reader = None
                if not reader[0].dead:
                    reader[0].switch()

        if reader:
            self._scheduler.after(seconds, wake)


def finish(coroutine):
    """Run a coroutine whose every await blocks a simulated thread, and so needs no event loop."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    raise AssertionError("it awaited something outside the simulation")
