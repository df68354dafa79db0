import sys
from pathlib import Path

from simverdict.steps.host import as_rules_spell_it

# Runs only when no other study is given, so none of its settings can leak into one.
DEFAULT_STUDY = str(Path(workflow.basedir, "config", "config.yaml"))
EXAMPLE_TABLE = Path(workflow.basedir, "config", "data", "sweep.csv")


include: "workflow/Snakefile"


rule verdict:
    input:
        rules.all.input,


if not config and not EXAMPLE_TABLE.exists():

    rule simulate_example:
        """Write the example's observations and runs, and last the table of their parameters."""
        output:
            as_rules_spell_it(EXAMPLE_TABLE),
        log:
            ".snakemake/log/simulate_example.log",
        localrule: True
        params:
            python=sys.executable,
            code="import pathlib, sys, simverdict.examples.erosion as e; e.write_data(pathlib.Path(sys.argv[1]).parent)",
        shell:
            "{params.python:q} -c {params.code:q} {output:q} 2> {log:q}"
