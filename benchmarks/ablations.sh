#!/usr/bin/env bash
# Trains and scores the rows of one table of docs/benchmarks.md:  benchmarks/ablations.sh TABLE OUT SCORED TRAINED...
# The weights stay in OUT, and rows that are there already are only scored.
set -euo pipefail

table=${1:?which table?} out=${2:?which folder for the weights?} scored=${3:?which data to score on?}
trained=("${@:4}") model=${table%-stereo} weights=()

row() {
    local file=$out/$table-$1.safetensors
    [[ -e $file ]] || sandslam train "$model" "${trained[@]}" "${@:2}" --out "$file" --overwrite
    weights+=(--weights "$file")
}

with_each_of_sand() {
    for features in images g l gl; do row "$features" --features "$features" "$@"; done
}

case $table in
patch)
    for loss in linear-triplet exp-triplet; do
        row "$loss-all" --labelled-only --steps 800 --loss "$loss" --hard-positives 1
        row "$loss-hardest" --labelled-only --steps 800 --loss "$loss"
    done
    ;;
capsule)
    row narrow --width 64 --steps 800
    row cnn --width 64 --steps 800 --network cnn
    row paper-margin --width 64 --steps 800 --margin 0.0008
    row paper-width --steps 200
    ;;
tgcn)
    for labels in 0.05 0.1 0.2; do
        for sampling in gts random; do
            row "$sampling-$labels" --size 192 64 --steps 300 --labels "$labels" --sampling "$sampling"
        done
    done
    row all-labels --size 192 64 --steps 400
    weights+=(--backbone timm/resnet18.a1_in1k)
    ;;
disparity) with_each_of_sand --steps 500 ;;
segmentation) with_each_of_sand --steps 600 --crop 384 256 --batch 4 ;;
segmentation-stereo) with_each_of_sand --stereo --steps 300 --crop 384 256 --batch 2 ;;
posenet) for features in g images; do row "$features" --features "$features"; done ;;
*) echo "$table: is not patch, capsule, tgcn, disparity, segmentation, segmentation-stereo or posenet" >&2 && exit 2 ;;
esac
sandslam score "$model" "$scored" "${weights[@]}"
