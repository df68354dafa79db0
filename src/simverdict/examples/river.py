"""A model of a river's daily flow. Run it as: python river.py rain.csv CAPACITY QUICK SLOW > flow.csv"""

import csv
import sys
from pathlib import Path

EVAPORATION = 2.5  # mm a day, from full soil
QUICK_SHARE = 0.6


def flows(rain: list[float], capacity: float, quick: float, slow: float) -> list[float]:
    """Return the flow in mm a day. Wet soil sheds rain into two stores, which each lose a share of it every day."""
    soil, in_quick, in_slow, found = capacity / 2, 0.0, 0.0, []
    for fallen in rain:
        shed = fallen * min(soil / capacity, 1) ** 2
        soil += fallen - shed - EVAPORATION * soil / capacity
        in_quick, in_slow = in_quick + QUICK_SHARE * shed, in_slow + (1 - QUICK_SHARE) * shed
        found.append(quick * in_quick + slow * in_slow)
        in_quick, in_slow = (1 - quick) * in_quick, (1 - slow) * in_slow
    return found


if __name__ == "__main__":
    days = list(csv.DictReader(Path(sys.argv[1]).read_text().splitlines()))
    print("date,flow")
    for number, flow in enumerate(flows([float(day["rain"]) for day in days], *map(float, sys.argv[2:]))):
        print(f"{days[number]['date']},{flow:.5f}")
