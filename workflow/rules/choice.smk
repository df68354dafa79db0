CHAIN = f"{CHAINS}/{{entry}}"


def round_before(wildcards):
    number = int(wildcards.number) - 1
    planned = planned_by(checkpoints.review_chains, wildcards, number)
    return [planned, *(cached(f"{CHAINS}/{entry}") for entry in rounds(folder_of(wildcards))[number].entries)]


def last_review(wildcards):
    if LAUNCH.kind == "likelihood":
        return []
    for number in count(1):
        review = planned_by(checkpoints.review_chains, wildcards, number)
        if not rounds(folder_of(wildcards))[number].entries:
            return review


checkpoint plan:
    """Read the observations and any draws, and plan the first round of chains."""
    input:
        when_scheduling(lambda wildcards: LAUNCH.inputs(runs=True)),
    output:
        PLAN,
    log:
        log_of("plan"),
    retries: retries_for(ATTEMPTS)
    resources:
        mem_mb=doubling(2000),
        runtime=doubling(20),
    shell:
        step("steps.kinds:plan_requested", "{output:q}")


rule fit_model:
    """Fit one point process by iterated Monte Carlo likelihood, and draw a chain at the fit."""
    output:
        cached(f"{CHAIN}.fit.npz"),
    log:
        cached(f"{CHAIN}.fit.log"),
    retries: retries_for(ATTEMPTS)
    resources:
        mem_mb=doubling(1000),
        runtime=doubling(20),
    shell:
        step("model_choice.steps.sample:sample", "{output:q}")


rule draw_chain:
    """Draw one chain at given parameters: a bridge between two fits, or more draws where they are needed."""
    output:
        cached(f"{CHAIN}.chain.npz"),
    log:
        cached(f"{CHAIN}.chain.log"),
    retries: retries_for(ATTEMPTS)
    resources:
        mem_mb=doubling(1000),
        runtime=doubling(20),
    shell:
        step("model_choice.steps.sample:sample", "{output:q}")


checkpoint review_chains:
    """Pool the chains so far, and plan the next round of them, which is empty once they carry a verdict."""
    input:
        chains=when_scheduling(round_before),
        plan=PLAN,
    output:
        ROUND,
    log:
        log_of("review_chains_{number}"),
    retries: retries_for(ATTEMPTS)
    resources:
        mem_mb=doubling(2000),
        runtime=doubling(20),
    shell:
        step("model_choice.steps.points:review_round")


rule conclude_choice:
    """Test the two models, and write the verdict, the figures and the page."""
    input:
        review=when_scheduling(last_review),
        plan=PLAN,
    output:
        files=built(*RESULT_NAMES[:3]),
        figures=FIGURES,
    log:
        log_of("conclude_choice"),
    retries: retries_for(ATTEMPTS)
    resources:
        mem_mb=doubling(2000),
        runtime=doubling(20),
    shell:
        step("model_choice.steps.conclude:conclude")
