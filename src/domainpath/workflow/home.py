"""The locations of the workflow's own files, and of the files that it writes in a project."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# The directory of the Snakefile: inside the package for a wheel, the checkout for an editable install.
HOME = _PACKAGE / "snakemake" if (_PACKAGE / "snakemake").is_dir() else _PACKAGE.parent.parent

# The config that the commands read by default.
DEFAULT_CONFIG_PATH = Path("domainpath.yaml")
CACHE_DIRECTORY = "results/cache"
# The planner's memos. A dry run writes only below .snakemake.
STATE_DIRECTORY = Path(".snakemake/domainpath")
