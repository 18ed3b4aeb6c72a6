#!/bin/sh
# Usage: install-torch.sh PYTHON [cpu|cuda]. The default is cuda where there is an NVIDIA driver.
# On Linux, PyPI's torch brings several GB of CUDA libraries, so a machine without a GPU gets the CPU build first.
set -eu
python=$1
build=${2:-$(command -v nvidia-smi >/dev/null && echo cuda || echo cpu)}
[ "$build" = cpu ] && [ "$(uname)" = Linux ] || exit 0

version=$(sed -n 's/^torch==//p' requirements.lock)
if "$python" -m pip index versions torch 2>/dev/null | grep -qF "$version+cpu"; then
    "$python" -m pip install --quiet --no-deps "torch==$version+cpu"
else
    "$python" -m pip install --quiet --no-deps --retries 1 --index-url https://download.pytorch.org/whl/cpu "torch==$version" ||
        echo "PyTorch's own index cannot be reached, so torch will come from PyPI, with CUDA." >&2
fi
