"""Write one of an experiment's tables."""

from pathlib import Path

from domainpath.report.tables import write_csv, write_table
from domainpath.workflow.job_context import open_job
from domainpath.workflow.outdated import list_contents

with open_job(snakemake) as context:
    study, path = context.job.study, Path(snakemake.output[0])
    if path.name == "contents.csv":
        write_csv(path, ("file", "state"), rows := list_contents(study))
        if outdated_count := sum(state == "outdated" for _, state in rows):
            context.print_message(
                f"{outdated_count} files in {path.parent} are from earlier configs: see {path.name}."
            )
    else:
        write_table(study, path)
