# snakemake --workflow-profile slurm, or the same with domainpath run. See docs/cluster.md.
executor: slurm
jobs: 100
cores: 400
local-cores: 2
retries: 2  # each retry asks for more memory and time
latency-wait: 60  # a shared file system may show a new file late
scheduler: greedy
rerun-triggers: [mtime, params, software-env]
rerun-incomplete: true
show-failed-logs: true  # a node's output does not reach the terminal by itself
# default-resources:
#   slurm_account: my_account
#   slurm_partition: my_partition
