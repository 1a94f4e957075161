#!/usr/bin/env bash
# The GPU tests, then the GPU benchmark:  benchmarks/gpu.sh SEQUENCE [--weights ckpt_GL.pt] [--device mps]
set -euo pipefail

here=$(dirname "$0")
pytest "$here/../tests/test_gpu.py"
python "$here/sand_speed.py" --device cuda "$@"
