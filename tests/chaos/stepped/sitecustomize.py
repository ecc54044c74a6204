"""On a worker's PYTHONPATH: its wall clock is off by the seconds in the file that CHAOS_CLOCK names."""

import os
from datetime import datetime, timedelta
from pathlib import Path

from craps.services.runtime import clock


class Stepped(datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.now(tz) + timedelta(seconds=float(Path(os.environ["CHAOS_CLOCK"]).read_text() or 0))


clock.datetime = Stepped
