"""Limits that follow the size of memory. Each node's are a little different, so templates hold them rounded."""

import re
from functools import lru_cache

ABOUT = "~"  # begins a rounded value; the node's residue has the exact one

SIZED_SYSCTL = re.compile(
    r"kernel\.(threads-max|shmall|shmmax)|fs\.(file-max|.*\.max_user_(watches|marks))|user\.max_.*"
    r"|vm\.(min_free_kbytes|(user|admin)_reserve_kbytes|lowmem_reserve_ratio)"
    r"|net\.\w+\.((tcp|udp|sctp)_mem|tcp_max_(orphans|tw_buckets)|nf_conntrack_(buckets|expect_max))"
)
SIZED_PROPERTY = re.compile(r"Limit(NPROC|SIGPENDING|MEMLOCK)(Soft)?|(Effective)?TasksMax|EffectiveMemory\w+")

_WHOLE_NUMBERS = re.compile(r"[0-9]{1,15}(\s+[0-9]{1,15}){0,5}")
_SMALLEST_ROUNDED = 2000


@lru_cache(maxsize=4096)
def rounded(value: str) -> str:
    """To within a quarter of a percent. A number that a person would choose is left as it is."""
    if not _WHOLE_NUMBERS.fullmatch(value):
        return value
    numbers = [int(word) for word in value.split()]
    if all(number < _SMALLEST_ROUNDED or number % 1000 == 0 or _is_binary(number) for number in numbers):
        return value
    return ABOUT + " ".join(str(_about(number)) for number in numbers)


def _is_binary(number: int) -> bool:
    """Such as 65536, 67584 or 65535."""
    return (number % 1024 == 0 and number.bit_count() <= 3) or (number + 1).bit_count() == 1


def _about(number: int) -> int:
    unit: int = 10 ** max(0, len(str(number)) - 4)
    step = unit * (5 if number < 2000 * unit else 10 if number < 4000 * unit else 20)
    return (number + step // 2) // step * step
