# Snakemake loads this profile by default. The default scheduler spends longer on planning than these jobs take.
scheduler: greedy
# A digest, in the output's name or in a parameter, covers each job's code and inputs.
rerun-triggers: [mtime, params, software-env]
rerun-incomplete: true
quiet: [host]
