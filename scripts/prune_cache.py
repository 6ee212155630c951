"""Remove the intermediates that no configured experiment needs."""

from pathlib import Path

from domainpath.errors import InputError
from domainpath.workflow.home import CACHE_DIRECTORY
from domainpath.workflow.job_context import open_job
from domainpath.workflow.prune import prune_cache

with open_job(snakemake) as context:
    needed = snakemake.params.needed
    needed_directories = {directory for path in needed for directory in Path(path).parents}
    if snakemake.params.is_demo and set(Path(CACHE_DIRECTORY).glob("splits/*")) - needed_directories:
        raise InputError("The cache holds more than the demo. Name the config whose files are to stay.")
    context.print_message(f"Removed {prune_cache(CACHE_DIRECTORY, needed)} files from {CACHE_DIRECTORY}.")
