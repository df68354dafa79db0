# Each job asks for memory and time by the size of its batch, and for twice as much at each retry.
# Give an account and a partition with `simverdict run --account NAME --partition NAME`.
executor: slurm
jobs: 200
latency-wait: 60
slurm-init-seconds-before-status-checks: 10
