"""The job's time: the database's wall clock, less any jumps that it has made.

Leases, slots and back-offs are kept in this time. A jump shows against the uptime of a machine
that has used the job before. With no such machine, as after a reboot, the wall clock is trusted,
but the job's time still never runs backwards.
"""

import secrets
from functools import cache
from pathlib import Path

from crawlproj.store.database import Database
from crawlproj.store.schema import JobState

_SMALLEST_JUMP = 0.05
_DRIFT = 0.001
"""How much the speeds of two machines' clocks may differ."""
_RENEWED_AFTER = 1.0
_FORGOTTEN_AFTER = 60.0


def read_clock(db: Database) -> tuple[float, float, float]:
    """The database's wall clock, between this machine's uptime just before and just after."""
    before, wall, after = db.uptime(), db.now(), db.uptime()
    return min(before + db.lag, after), wall, after


def job_time(db: Database, job: JobState, read: tuple[float, float, float] | None = None) -> float:
    """Notes what it has learnt in `job`, which a writer then saves. `read` is no older than it."""
    before, wall, after = read or read_clock(db)
    told = now = wall + job.clock_offset
    if reading := job.clock_readings.get(_boot()):
        earliest, latest = reading[0] + before - reading[2], reading[0] + after - reading[1]
        slack = _SMALLEST_JUMP + _DRIFT * (after - reading[1])
        if not earliest - slack <= now <= latest + slack:
            now = earliest
    past = [other[0] for other in job.clock_readings.values()]
    now = max([now, *past, *(heard_at for _, heard_at in job.workers.values())])
    job.clock_offset += now - told
    if now != told or not reading or now > reading[0] + _RENEWED_AFTER:
        job.clock_readings = {
            boot: other
            for boot, other in job.clock_readings.items()
            if other[0] > now - _FORGOTTEN_AFTER
        } | {_boot(): (now, before, after)}
    return now


@cache
def _boot() -> str:
    """The same for processes whose uptimes can be compared."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return secrets.token_hex(8)
