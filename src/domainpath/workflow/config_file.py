"""Inspects config files before Snakemake reads and merges them."""

from pathlib import Path

import yaml

from domainpath.errors import InputError


def check_config_file(path: str | Path) -> None:
    """Check the syntax of a config file. YAML itself would accept a duplicate key.

    Parameters
    ----------
    path : str or Path

    Raises
    ------
    InputError
        If it is unreadable or not a mapping; with the line, for a syntax error or a duplicate key.
    """

    def check_keys(node: yaml.Node | None) -> None:
        if isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if str(key.value) in seen:
                    raise InputError(f"{path}, line {key.start_mark.line + 1}: duplicate key '{key.value}'.")
                seen.add(str(key.value))
                check_keys(value)

    try:
        with open(path, "rb") as file:
            check_keys(root := yaml.compose(file, yaml.SafeLoader))
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"{path} cannot be read: {' '.join(str(error).split())}") from None
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path} is not a config: it has no keys, such as datasets and experiments.")


def list_defined_experiments(path: str | Path) -> list[str]:
    """List the experiments that a file defines, as opposed to those that it only adjusts.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    list of str
        Those with a ``dataset`` key; empty if the file cannot be read.
    """
    try:
        experiments = yaml.safe_load(Path(path).read_bytes())["experiments"]
        return [str(name) for name, keys in experiments.items() if keys and "dataset" in keys]
    except OSError, yaml.YAMLError, LookupError, TypeError, AttributeError:
        return []
