#!/usr/bin/env bash
# Retrains the shipped weights, in place:  frontends/sand/retrain.sh KITTI_STEREO_2012_FOLDER
# Scenes 160-193 are left out, for scoring.
set -euo pipefail

scenes="$1@0:160"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

train() {
    local variant=$1 first_steps=$2 second_steps=$3 first="$scratch/first-$1.safetensors"
    sandslam train sand "$scenes" --mining "$variant" --steps "$first_steps" --out "$first"
    # Wide crops hold far negatives, and laser disparity holds the pixels that stereo matching finds too hard.
    sandslam train sand "$scenes" --mining "$variant" --steps "$second_steps" --start-from "$first" \
        --labelled-only --crop 641 257 --batch 2 --rate 0.002 \
        --out "$(dirname "$0")/sand-$variant.safetensors" --overwrite
}

train gl 8000 2000
train g 4000 1000
train l 4000 1000
