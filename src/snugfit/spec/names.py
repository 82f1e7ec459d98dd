"""Make names unique by numbering them."""

from collections.abc import Iterable, Iterator
from itertools import count


def numbered(name: str) -> Iterator[str]:
    """Yield the name, and then name_2, name_3 and so on without end."""
    yield name
    yield from (f"{name}_{number}" for number in count(2))


def made_unique(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Return the names, numbering any that is `taken` or repeats an earlier one."""
    seen, found = set(taken), []
    for name in names:
        found.append(next(each for each in numbered(name) if each not in seen))
        seen.add(found[-1])
    return found
