def chosen_by(wildcards, number):
    return local(str(checkpoints.next_round.get(build=wildcards.build, number=number).output[0]))


def simulations_before(wildcards):
    if wildcards.number == "1":
        return LAUNCH.inputs(runs=False)
    listing = chosen_by(wildcards, int(wildcards.number) - 1)
    return [listing, *(cached(f"builds/{wildcards.build}/{name}.simulated") for name in simulations_in(Path(listing)))]


def end_of_search(wildcards):
    for number in count(1):
        listing = chosen_by(wildcards, number)
        if not simulations_in(Path(listing)):
            return listing


def of_simulation(name):
    return lambda wildcards, attempt: for_simulation(LAUNCH.simulate, attempt)[name]


def of_round(name):
    return lambda wildcards, attempt: for_round(folder_of(wildcards), attempt)[name]


checkpoint next_round:
    """Score the runs so far, and choose the next. The round is empty once `runs` is spent or the search has settled."""
    input:
        when_scheduling(simulations_before),
    output:
        cached(f"{BUILD}/search{{number,\\d+}}.json"),
    log:
        log_of("next_round_{number}"),
    retries: retries_for(ATTEMPTS)
    resources:
        mem_mb=of_round("mem_mb"),
        runtime=of_round("runtime"),
        attempt=lambda wildcards, attempt: attempt,
    shell:
        f"SIMVERDICT_ATTEMPT={{resources.attempt}} {step('steps.next_round:next_round', '{output:q}')}"


rule simulate:
    """Run the model for one parameter set and seed. Its own folder, with its log, is never an output to delete."""
    output:
        cached(f"{BUILD}/{{simulation}}.simulated"),
    log:
        log_of("simulate_{simulation}"),
    retries: retries_for(ATTEMPTS)
    threads: for_simulation(LAUNCH.simulate, 1)["threads"]
    resources:
        **{name: of_simulation(name) for name in for_simulation(LAUNCH.simulate, 1) if name != "threads"},
        attempt=lambda wildcards, attempt: attempt,
    shell:
        "SIMVERDICT_ATTEMPT={resources.attempt} SIMVERDICT_CORES={threads} "
        + step("steps.simulate:simulate", "{output:q}")
