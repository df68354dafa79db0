"""Changed copies of the dataclasses that are made for every run."""

from typing import Any, TypeVar

Item = TypeVar("Item")


def replaced(item: Item, /, **changes: Any) -> Item:
    """Do as `dataclasses.replace` in a fifth of the time, for a class that has no slots and no `__post_init__`."""
    fields, own = item.__dataclass_fields__, item.__dict__  # type: ignore[attr-defined]
    if len(own) > len(fields):  # cached properties may not hold for the copy
        own = {name: own[name] for name in fields}
    copy = object.__new__(type(item))
    copy.__dict__.update(own, **changes)
    if len(copy.__dict__) != len(fields):
        raise TypeError(f"{type(item).__name__} has no field {min(changes.keys() - fields.keys())}")
    return copy
