"""Plans what has to be downloaded or generated before an experiment can be planned."""

from dataclasses import asdict
from pathlib import Path

from domainpath.features.base import Feature
from domainpath.workflow.config import Config
from domainpath.workflow.digests import get_module_path, hash_code, hash_value
from domainpath.workflow.home import STATE_DIRECTORY
from domainpath.workflow.jobs import FetchJob

DEMO_IMAGES = Path("results/demo_images")


class FetchRequiredError(Exception):
    """Planning cannot continue before the checkpoint ``job`` has run."""

    def __init__(self, job: FetchJob) -> None:
        self.job = job


class Fetches:
    """The checkpoints' jobs. Each method raises ``FetchRequiredError`` if its data is missing."""

    def __init__(self, config: Config) -> None:
        self.config, self.jobs = config, dict[str, FetchJob]()

    def _require_data(self, job: FetchJob, is_present: bool) -> list[str]:
        """Return the job's marker file if it exists, as an input for the jobs that read the data."""
        marker = STATE_DIRECTORY / job.rule / job.name
        job.output, job.title, self.jobs[job.name] = str(marker), job.name, job
        if not is_present:
            marker.unlink(missing_ok=True)
            raise FetchRequiredError(job)
        return [job.output] * marker.exists()

    def require_benchmark(self, name: str) -> tuple[Path, list[str]]:
        """Require the files of a benchmark set.

        Parameters
        ----------
        name : str
            A key of ``BENCHMARKS``.

        Returns
        -------
        directory : Path
        markers : list of str
            The checkpoint's output, or nothing if no run downloaded the files.
        """
        directory = Path(self.config.data_dir).expanduser() / name
        job = FetchJob(
            rule="download_benchmark", name=name, directory=str(directory), server=self.config.download_from
        )
        return directory, self._require_data(job, any(directory.glob("[!.]*")))

    def require_demo_images(self) -> list[str]:
        """Return the marker file of the demo's images."""
        digest = hash_code(get_module_path("domainpath.datasets.demo"))
        job = FetchJob(rule="generate_demo_images", name=digest, directory=str(DEMO_IMAGES))
        return self._require_data(job, (DEMO_IMAGES / f".made-by-{job.name}").exists())

    def require_weights(self, feature: Feature) -> Feature:
        """Require the files of a feature's pretrained model, if it has one.

        Parameters
        ----------
        feature : Feature

        Returns
        -------
        Feature
            With its settings pinned, which needs those files.
        """
        name = f"{type(feature).__name__.lower()}-{hash_value(asdict(feature))}"
        self._require_data(FetchJob(rule="fetch_weights", name=name, feature=feature), feature.is_fetched())
        return feature.pin_settings()
