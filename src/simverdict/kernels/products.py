"""A compiled matrix product in which a row's digits do not depend on the other rows, as they may under BLAS."""

from simverdict.data.arrays import Floats
from simverdict.data.compiled import compiled, compiled_in_any_order

Four = tuple[float, float, float, float]


@compiled_in_any_order
def _add(sums: Four, value: float, others: Four) -> Four:
    a, b, c, d = sums
    return a + value * others[0], b + value * others[1], c + value * others[2], d + value * others[3]


@compiled
def _four(rows: Floats, first: int) -> tuple[Floats, Floats, Floats, Floats]:
    last = len(rows) - 1
    return rows[first], rows[min(first + 1, last)], rows[min(first + 2, last)], rows[min(first + 3, last)]


@compiled
def multiply(rows: Floats, columns: Floats, found: Floats) -> None:
    """Fill `found[i, j]` with `rows[i] @ columns[j]`, four by four. Its sides are rounded up to multiples of four."""
    for i in range(0, len(rows), 4):
        r0, r1, r2, r3 = _four(rows, i)
        for j in range(0, len(columns), 4):
            c0, c1, c2, c3 = _four(columns, j)
            a = b = c = d = 0.0, 0.0, 0.0, 0.0
            for k in range(r0.size):
                own = c0[k], c1[k], c2[k], c3[k]
                a, b, c, d = _add(a, r0[k], own), _add(b, r1[k], own), _add(c, r2[k], own), _add(d, r3[k], own)
            for place, sums in enumerate((a, b, c, d)):
                room = found[i + place, j:]
                room[0], room[1], room[2], room[3] = sums
