#!/usr/bin/env bash
# Retrains the shipped weights, in place:  frontends/sand/retrain.sh KITTI_STEREO_2012_FOLDER [more options]
# Scenes 160-193 are left out, for scoring.
set -euo pipefail

data=$1
shift
train() {
    sandslam train sand "$data@0:160" --out "$(dirname "$0")/sand-$1.safetensors" --overwrite "${@:2}"
}

train gl --mining GL --steps 8000 "$@"
train g --mining G --steps 4000 "$@"
train l --mining L --steps 4000 "$@"
