"""A stand-in for a job's thread."""


class Inline:
    """In place of `Threads`: a simulated thread may block."""

    def __init__(self, *_):
        pass

    async def run(self, job, *args):
        return job(*args)
