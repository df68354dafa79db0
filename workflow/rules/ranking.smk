PLANNED_BY = {}  # for each batch, the file that lists it


def round_before(wildcards):
    planned = planned_by(checkpoints.review_batches, wildcards, int(wildcards.number) - 1)
    batches = batches_in(Path(planned))
    PLANNED_BY.update({batch.name: planned for batch in batches})
    return [planned, *(cached(f"{STORE}/{each.name}.{'alone' if each.alone else 'index'}") for each in batches)]


def last_review(wildcards):
    for number in count(1):
        review = planned_by(checkpoints.review_batches, wildcards, number)
        if not batches_in(Path(review)):
            return review


def manifest_of(wildcards):
    return f"{LAUNCH.cache}{STORE}/{wildcards.batch}.manifest"


def of_batch(name):
    return lambda wildcards, attempt: for_batch(Path(manifest_of(wildcards)), attempt)[name]


def of_ranking(name):
    return lambda wildcards, attempt: for_ranking(folder_of(wildcards), attempt)[name]


def of_target(name):
    return lambda wildcards, attempt: for_target(folder_of(wildcards), int(wildcards.target), attempt)[name]


EVALUATE = "SIMVERDICT_ATTEMPT={resources.attempt} SIMVERDICT_MEM_MB={resources.mem_mb} "
EVALUATE += step("steps.evaluate:evaluate", "{params.manifest:q}")


rule prepare_target:
    """Read and prepare the observations of one target, unless the cache holds them."""
    input:
        when_scheduling(lambda wildcards: LAUNCH.inputs(runs=False)),
    output:
        cached(f"{BUILD}/target{{target,\\d+}}.prepared"),
    log:
        log_of("prepare_target_{target}"),
    retries: retries_for(ATTEMPTS)
    resources:
        mem_mb=of_target("mem_mb"),
        runtime=of_target("runtime"),
    shell:
        step("steps.ranking:prepare_target", "{output:q}")


checkpoint plan:
    """List the runs, look each up in the cache, and split those that are new into batches."""
    input:
        files=when_scheduling(lambda wildcards: LAUNCH.inputs(runs=True)),
        simulations=when_scheduling(end_of_search) if LAUNCH.simulates else [],
        targets=when_scheduling(
            lambda wildcards: [cached(f"builds/{wildcards.build}/target{at}.prepared") for at in LAUNCH.targets()]
        ),
    output:
        PLAN,
    log:
        log_of("plan"),
    localrule: True
    shell:
        step("steps.kinds:plan_requested", "{output:q}")


rule evaluate_batch:
    """Transform, fit, diagnose and score a batch of runs.

    The runs are inputs of the plan. Here, a file that has gone must cost one run, and not the workflow.
    """
    input:
        when_scheduling(lambda wildcards: PLANNED_BY.get(wildcards.batch, [])),
    output:
        shard=cached(f"{STORE}/{{batch}}.parquet"),
        batch_index=cached(f"{STORE}/{{batch}}.index"),
    log:
        cached(f"{STORE}/{{batch}}.log"),
    retries: retries_for(BATCH_ATTEMPTS)
    resources:
        mem_mb=of_batch("mem_mb"),
        runtime=of_batch("runtime"),
        attempt=lambda wildcards, attempt: attempt,
    params:
        manifest=manifest_of,
    shell:
        EVALUATE


rule evaluate_alone:
    """Evaluate a run that exhausted its batch's memory, by itself and with more."""
    input:
        when_scheduling(lambda wildcards: PLANNED_BY.get(wildcards.batch, [])),
    output:
        touch(cached(f"{STORE}/{{batch}}.alone")),
    log:
        cached(f"{STORE}/{{batch}}.alone.log"),
    retries: retries_for(BATCH_ATTEMPTS)
    threads: lambda wildcards: LAUNCH.threads(None)
    resources:
        mem_mb=of_batch("mem_mb"),
        runtime=of_batch("runtime"),
        attempt=lambda wildcards, attempt: attempt,
    params:
        manifest=manifest_of,
    shell:
        EVALUATE


checkpoint review_batches:
    """Plan the next round, which is empty once every run is scored on the points that the runs share."""
    input:
        batches=when_scheduling(round_before),
        plan=PLAN,
    output:
        ROUND,
    log:
        log_of("review_batches_{number}"),
    retries: retries_for(ATTEMPTS)
    threads: lambda wildcards: LAUNCH.threads(2)
    resources:
        mem_mb=of_ranking("mem_mb"),
        runtime=of_ranking("runtime"),
    shell:
        "SIMVERDICT_CORES={threads} " + step("steps.review:review_batches", "{output:q}")


rule gather_ranking:
    """Rank all runs, test their ties, and write the tables, the verdict and the data for the figures."""
    input:
        review=when_scheduling(last_review),
        # The leaders are read again, so `temp()` runs must last until now.
        made=when_scheduling(lambda wildcards: LAUNCH.made()),
        plan=PLAN,
    output:
        tables=built(*RESULT_NAMES[1:]),
        plot_data=cached(f"{BUILD}/{PLOT_DATA}"),
    log:
        log_of("gather_ranking"),
    retries: retries_for(ATTEMPTS)
    threads: lambda wildcards: LAUNCH.threads(2)
    resources:
        mem_mb=of_ranking("mem_mb"),
        runtime=of_ranking("runtime"),
    shell:
        f"SIMVERDICT_CORES={{threads}} {step('steps.gather:gather')}"


rule draw_report:
    """Draw the figures and write the page."""
    input:
        tables=built(*RESULT_NAMES[1:]),
        plot_data=cached(f"{BUILD}/{PLOT_DATA}"),
        plan=PLAN,
    output:
        page=cached(f"{BUILD}/results/report.html"),
        figures=FIGURES,
    log:
        log_of("draw_report"),
    retries: retries_for(ATTEMPTS)
    threads: lambda wildcards: LAUNCH.threads(4)
    resources:
        mem_mb=of_ranking("mem_mb"),
        runtime=of_ranking("runtime"),
    shell:
        f"SIMVERDICT_CORES={{threads}} {step('steps.report:report')}"
