#!/usr/bin/env bash
# Runs every linter on every file, after a build. The argument is the directory that holds ruff and mypy.
set -euo pipefail
python_tools=$1

sources() { find cli docs etc kernels libgpuenv spank test tools -type f -regextype egrep -regex ".*\.($1)" -print0; }

# clang-format changes its mind between releases, so it is pinned like the Python tools.
sources 'c|h|cpp|hpp|cu|cuh' | xargs -0 "$python_tools/clang-format" --dry-run --Werror
sources 'sh|bash|nhc' | xargs -0 shellcheck --external-sources run .ci/run etc/prolog test/gpu_kit/slurm/prolog
"$python_tools/ruff" check --quiet
"$python_tools/ruff" format --quiet --check
mapfile -d '' shipped_python < <(find cli etc libgpuenv spank -name '*.py' -print0)
"$python_tools/mypy" --no-error-summary tools test/bench test/gpu_kit/kit "${shipped_python[@]}"
"$python_tools/python" -m tools.tidy
