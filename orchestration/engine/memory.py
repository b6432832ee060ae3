"""What memory a study needs, what it may have, and giving back what it no longer uses."""

import gc
from dataclasses import dataclass, replace

import psutil
import pyarrow as pa

from practica.errors import InputError

GB = 2**30
LIBRARIES = 0.7 * GB
# The bytes that a decision takes at the peak, fitted to the studies in benchmarks/studies.py.
FIXED, PER_FEATURE, PER_ACTION, PER_POLICY, PER_THREAD = 400, 8.5, 35, 60, 50
THREADS_IN_USE = 8  # No step has more large pieces than this at once.
PER_LEARNED_CELL = 12  # The bytes for each feature of a decision that a model learns from.
# A process that holds so much runs one job at a time. That job's pieces still fill the cores.
CROWDED = 1.2 * GB
GROWTH = 0.1 * GB  # Less is not worth a search for unused objects.

_least_held = 0  # Since the last such search.


@dataclass(frozen=True)
class Size:
    decisions: int
    features: int
    actions: int = 0
    policies: int = 0
    threads: int = 0

    @property
    def needs(self) -> float:
        """Bytes. With no threads, only those to hold the features."""
        from practica.models.data.blocks import WHOLE_ROWS

        each = FIXED + PER_FEATURE * self.features + PER_ACTION * self.actions
        each += PER_POLICY * self.policies + PER_THREAD * min(self.threads, THREADS_IN_USE)
        learned = min(self.decisions, (self.decisions * WHOLE_ROWS) ** 0.5) * bool(self.threads)
        return float(LIBRARIES + self.decisions * each + learned * self.features * PER_LEARNED_CELL)


def require_room(size: Size, allowed_gb: float | None) -> None:
    """`allowed_gb` is the study's own limit, if it sets one."""
    if allowed_gb is None and size.needs < 1.25 * LIBRARIES:
        return
    allowed = _machine_limit() if allowed_gb is None else allowed_gb * GB
    if size.needs <= allowed:
        return
    holder = "this machine allows" if allowed_gb is None else "workers.memory_gb allows"
    purpose = "for the whole study" if size.threads else "before anything is fitted"
    changes = ["fewer patients (a `cohort` rule)", "fewer covariates"]
    changes += ["fewer features.aggregates or features.lags"]
    if replace(size, threads=1).needs <= allowed:
        changes.insert(0, "fewer workers.threads")
    raise InputError(
        f"There is too little memory. {size.decisions:,} decisions with {size.features:,} features "
        f"need about {size.needs / GB:.1f} GB {purpose}, and {holder} {allowed / GB:.1f} GB. Use "
        f"{', '.join(changes)}, or a larger machine. To try anyway, raise workers.memory_gb."
    )


def _machine_limit() -> int:
    """The machine's memory, or less in a container or under `ulimit`."""
    from distributed.system import memory_limit

    limits = [memory_limit()]
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return int(min(limit for limit in limits if limit > 0))


def _held() -> int:
    return int(psutil.Process().memory_info().rss)


def is_crowded() -> bool:
    return _held() > CROWDED


def has_grown() -> bool:
    """Since `give_back` last looked for cycles. A notebook may be crowded from the start."""
    global _least_held
    _least_held = min(_least_held, held := _held())
    return held > _least_held + GROWTH


def give_back(cycles: bool = False) -> None:
    """Each thread keeps what it has freed for itself, and in a large study that adds up.

    Looking for `cycles` of unused objects too takes a few tenths of a second.
    """
    global _least_held
    if is_crowded():
        if cycles:
            gc.collect()
            _least_held = _held()
        for pool in (pa.system_memory_pool(), pa.default_memory_pool()):
            pool.release_unused()
