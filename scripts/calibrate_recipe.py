"""How often the right run of the `distributions` example ranks first, by default and under the original recipe."""

import sys

import simverdict
from simverdict.examples.distributions import draw

RANKINGS = {"The default": {}, "The recipe": {"compare": "paired", "transform": "sqrt", "rank_by": "regression_aic"}}

if __name__ == "__main__":
    draws = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    for name, settings in RANKINGS.items():
        right = sum(simverdict.rank(*draw(seed), **settings).attrs["best"] == "mean_140" for seed in range(draws))
        print(f"| {name} | {right / draws:.1%} |")
