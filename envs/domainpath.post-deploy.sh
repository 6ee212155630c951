#!/usr/bin/env bash
# Jobs import domainpath from wherever the running workflow has it; the Snakefile sets the variable.
set -euo pipefail
site=$("$CONDA_PREFIX/bin/python" -c 'import site; print(site.getsitepackages()[0])')
echo 'import os, sys; sys.path.append(os.environ.get("DOMAINPATH_SOURCE", ""))' > "$site/domainpath.pth"
