"""Downloads a benchmark set into the data directory, once."""

import hashlib
import tarfile
import zlib
from pathlib import Path, PurePosixPath

from domainpath.datasets import Archive, Benchmark
from domainpath.errors import InputError
from domainpath.io.hdf5 import remove_path, write_atomically


def hash_directory(directory: Path, names: list[str]) -> str:
    """Hash the names and contents of files. An archive's own bytes may differ between downloads.

    Parameters
    ----------
    directory : Path
    names : list of str
        The files to hash, relative to ``directory`` and in any order.

    Returns
    -------
    str
        SHA-256, in hexadecimal.
    """
    digest = hashlib.sha256()
    for name in sorted(names):
        digest.update(name.encode() + b"\0" + hashlib.sha256((directory / name).read_bytes()).digest())
    return digest.hexdigest()


def _extract_archive(archive: Archive, file: str | Path, destination: Path) -> None:
    """Extract the files that ``archive`` selects, and verify their digest."""
    with tarfile.open(file) as tar:
        members = {}
        for member in tar:
            path = PurePosixPath(member.name.partition("/")[2])  # GitHub adds a top-level directory
            if member.isfile() and path.is_relative_to(archive.directory):
                path = path.relative_to(archive.directory)
                if any(map(path.full_match, archive.patterns)):
                    members[str(path)] = member
        names = {name: name for name in members}
        if archive.select_files:
            names = archive.select_files(list(members))
        selected = (member.replace(name=names[name]) for name, member in members.items() if name in names)
        tar.extractall(destination, selected, filter="data")
    if hash_directory(destination, list(names.values())) != archive.digest:
        raise OSError("its files are not the expected ones")


def _fetch_archive(archive: Archive, directory: Path, temporary: Path, server: str) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    url = f"{server.rstrip('/')}/{archive.repository}/archive/{archive.commit}.tar.gz"
    local_copy = directory.parent / f"{archive.repository.partition('/')[2]}-{archive.commit}.tar.gz"
    try:
        if local_copy.is_file():
            _extract_archive(archive, local_copy, temporary)
        else:
            file = pooch.retrieve(url, None, "data.tar.gz", temporary / ".download", progressbar=True)
            _extract_archive(archive, file, temporary)
            remove_path(temporary / ".download")
    except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
        raise InputError(
            f"Could not get {directory.name} ({str(error)[:400]}).\n"
            f"Download {url} and save it as {local_copy}."
        ) from None


def fetch_benchmark(benchmark: Benchmark, directory: Path, server: str) -> Path:
    """Download and verify a benchmark set, unless ``directory`` has other than hidden files already.

    Parameters
    ----------
    benchmark : Benchmark
    directory : Path
        It is written completely or not at all. An archive in its parent is used instead of a download.
    server : str
        The URL of GitHub or of a mirror.

    Returns
    -------
    Path
        ``directory``.
    """
    if directory.is_dir() and any(not path.name.startswith(".") for path in directory.iterdir()):
        return directory
    with write_atomically(directory) as temporary:
        temporary.mkdir()
        for archive in benchmark.archives:
            _fetch_archive(archive, directory, temporary, server)
        if benchmark.postprocess:
            benchmark.postprocess(temporary)
    return directory
