"""What a variable's CF `cell_methods` say that each value is of its interval and its cell."""

import re

_SHORT = {"minimum": "min", "maximum": "max", "average": "mean", "accumulation": "sum"}
_KNOWN = {
    *("point", "sum", "mean", "max", "min", "median", "mode", "mid_range", "range", "standard_deviation", "variance"),
    *("maximum_absolute_value", "minimum_absolute_value", "mean_absolute_value", "mean_of_upper_decile"),
    *("root_mean_square", "sum_of_squares"),
}


def entries(methods: str) -> list[tuple[set[str], str, str]]:
    """Return each cell method in order: the names that it is over, the method, and what follows."""
    found = re.findall(r"((?:\w+: *)+)(\w+)([^:]*?)(?=\w+:|$)", re.sub(r"\(.*?\)", "", methods))
    return [(set(re.findall(r"\w+", names)), how.lower(), rest) for names, how, rest in found]


def in_time(methods: str, times: set[str]) -> dict[str, str | None]:
    """Return the `statistic` and `of_daily` of a `Field`, from all the methods along the axes named in `times`.

    A chain that has no plainer meaning is one statistic, such as `mean of max`, which only the same chain matches.
    """
    chain: list[str] = []
    of_daily = None
    for names, written, rest in entries(methods):
        how = _SHORT.get(written, written)
        # The mean over years of a climatology says nothing of what a value is within its month.
        if not times & names or how not in _KNOWN or (how == "mean" and "over years" in rest):
            continue
        if "within days" in rest and how != "point":
            chain, of_daily = [], how
        elif chain in ([], ["point"]):
            chain = [how]
        elif how != chain[-1]:
            chain.append(how)
    if chain in ([], [of_daily]):
        return {"statistic": of_daily, "of_daily": None}
    return {"statistic": " of ".join(reversed(chain)), "of_daily": of_daily}
