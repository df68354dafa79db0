def published(path):
    # Without `update`, Snakemake would delete the earlier results first. It cannot update a file in a storage.
    if "storage_object" not in getattr(path, "flags", ()):
        path = update(path)
    is_shown = Path(path).name in ("report.html", "summary.json", "ranking.csv", "run.json")
    return report(path, category="Results") if is_shown else path


def long_tables(wildcards):
    return [cached(f"builds/{LAUNCH.build.folder.name}/results/{name}") for name in LONG_TABLES]


rule publish_results:
    """Put the built results in the results folder, and only then rename them all into place."""
    input:
        page=when_scheduling(lambda wildcards: cached(f"builds/{LAUNCH.build.folder.name}/results/report.html")),
        # These are moved, so they must be made again if this rule is to run again.
        tables=when_scheduling(long_tables) if LAUNCH.kind == "ranking" else [],
        plan=when_scheduling(lambda wildcards: cached(f"builds/{LAUNCH.build.folder.name}/plan.json")),
    output:
        [published(path) for path in LAUNCH.published],
    log:
        cached("publish_results.log"),
    localrule: True
    shell:
        step("steps.publish:publish", "{input.plan:q} {output:q}")
