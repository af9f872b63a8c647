#!/usr/bin/env bash
# Runs one command on every host, and again if it fails, since a run resumes by itself.
#
#   experiments/launch.sh tpu NAME ZONE lvae train ...   from any machine with gcloud
#   experiments/launch.sh slurm lvae train ...           inside a Slurm job
#
# TRIES (5) limits the attempts, and PAUSE (60) is the seconds between them.
set -u

case "${1:-} $#" in
  "slurm "[2-9] | "slurm "??*)
    launch=(srun --kill-on-bad-exit=0 "${@:2}")
    ;;
  "tpu "[4-9] | "tpu "??*)
    # A login shell, so that what pip installed is on the path.
    remote=$(printf '%q ' bash -lc "$(printf '%q ' "${@:4}")")
    launch=(gcloud compute tpus tpu-vm ssh "$2" --zone "$3" --worker all --command "$remote")
    ;;
  *)
    echo "usage: $0 (tpu NAME ZONE | slurm) COMMAND..." >&2
    exit 2
    ;;
esac

for ((try = 1; ; try++)); do
  "${launch[@]}"
  status=$?
  # Success, bad input, Ctrl-C and SIGTERM would not end otherwise on another try.
  case $status in 0 | 2 | 130 | 143) exit $status ;; esac
  ((try < ${TRIES:-5})) || exit $status
  echo "try $try ended with status $status; starting again" >&2
  sleep "${PAUSE:-60}"
done
