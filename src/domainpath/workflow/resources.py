"""The resources that a job requests from a cluster. They grow in proportion to the attempt number."""

from typing import Any

from domainpath.workflow.config import Config
from domainpath.workflow.jobs import ExtractJob


def estimate_memory(wildcards: Any, input: Any, attempt: int) -> int:
    """Estimate the memory for the libraries and a few working copies of the input.

    Parameters
    ----------
    wildcards, input, attempt
        Snakemake's arguments to a resource function; ``attempt`` starts at 1.

    Returns
    -------
    int
        Megabytes.
    """
    return attempt * int(1500 + 4 * input.size_mb)


def estimate_runtime(wildcards: Any, input: Any, attempt: int) -> int:
    """Estimate a job's time limit from the size of its input.

    Parameters
    ----------
    wildcards, input, attempt
        As in ``estimate_memory``.

    Returns
    -------
    int
        Minutes.
    """
    return attempt * int(15 + input.size_mb / 10)


def estimate_extract_runtime(job: ExtractJob) -> int:
    """Estimate an extraction's time limit from its number of images.

    Parameters
    ----------
    job : ExtractJob

    Returns
    -------
    int
        Minutes, for the first attempt.
    """
    return 10 + len(job.images) // job.feature.get_resource_requirements().images_per_minute


def count_gpus(job: ExtractJob, config: Config) -> int | None:
    """Return the number of GPUs that an extraction requests.

    Parameters
    ----------
    job : ExtractJob
    config : Config
        Its ``request_gpu`` can disable the request.

    Returns
    -------
    int or None
        1 or None, since a scheduler may treat 0 as a request.
    """
    return 1 if config.request_gpu and job.feature.get_resource_requirements().gpu else None
