"""The periods that `aggregate` names. Light to import: the planner uses it."""

from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from simverdict.data.dates import Step

Aggregate = Literal["hour", "day", "week", "month", "season", "year", "water_year", "observed"]
_FIRST_MONTHS = {"season": 12, "water_year": 10}


class CalendarPeriod(NamedTuple):
    """A kind of period that repeats through the calendar, and the month in which its cycle starts."""

    name: str
    first_month: int = 1

    @classmethod
    def named(cls, setting: str | dict[Literal["water_year"], int], months: list[int] | None) -> "CalendarPeriod":
        """Return the period that a value of `aggregate` means. A year keeps together `months` that cross New Year."""
        if isinstance(setting, dict):
            return cls("water_year", setting["water_year"])
        if setting == "year" and months and {12, 1} <= set(months) != set(range(1, 13)):
            return cls("year", max(set(range(1, 13)) - set(months)) + 1)
        return cls(setting, _FIRST_MONTHS.get(setting, 1))

    @property
    def noun(self) -> str:
        """The name as a message writes it."""
        return self.name.replace("_", " ")

    @property
    def step(self) -> "Step":
        """The step of an axis that has one value for each period."""
        from simverdict.data import dates

        return dates.STEP_OF[{"season": "quarter", "water_year": "year"}.get(self.name, self.name)]

    @property
    def length(self) -> int:
        """The difference between the stamps of two periods in a row, in milliseconds."""
        from simverdict.data import dates

        return dates.HOUR if self.name == "hour" else dates.LENGTH[self.step]
