"""Provides a cache directory for the libraries when the user's home directory is not writable."""

import os
import tempfile
from pathlib import Path


def ensure_cache_directory() -> None:
    """Set ``XDG_CACHE_HOME`` if the default is not writable, since Snakemake cannot start without it."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    try:
        default.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=default).close()
    except OSError:
        fallback = Path(".snakemake/user-cache").absolute()
        if os.path.isdir(default / "huggingface"):  # its models can still be read
            os.environ.setdefault("HF_HOME", str(default / "huggingface"))
        os.environ["XDG_CACHE_HOME"] = str(fallback)
        os.environ.setdefault("MPLCONFIGDIR", str(fallback / "matplotlib"))
