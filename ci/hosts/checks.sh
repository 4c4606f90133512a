# shellcheck shell=bash
# What must hold on the cluster.
# shellcheck source=ci/hosts/jobs.sh
. /mnt/hosts/jobs.sh

# Each launcher and each kind of stop meets both families and both devices. The delay stays, so it comes last.
# ci/check names each kind of check, since it runs the timed one apart.
checks=(
  'places srun openmpi' 'places srun mpich' 'places mpirun openmpi' 'places mpirun mpich'
  'shot srun openmpi cpu 2' 'shot srun openmpi sim 3' 'shot srun mpich cpu 3' 'shot srun mpich sim 2'
  'shot mpirun openmpi sim 2' 'shot mpirun mpich cpu 2'
  'time_limit openmpi sim 2' 'time_limit mpich cpu 3'
  'lost_host openmpi cpu node1 report' 'lost_host mpich sim node2 silence'
  'overlap openmpi' 'overlap mpich'
)

# places LAUNCHER FAMILY: each host's four ranks take its four GPUs in order, and load the module's library.
places() {
  local rank found
  : >flags
  submit sim < <(script_for "$1" "$2" | sed 's/halogo wave/halogo doctor/')
  completes
  found=$(sed -nE 's/^  ([0-9]+): (node.), simulated GPU ([0-9]+),.* local rank ([0-9]+) .*/\1 \2 \3 \4/p' output)
  expect "the list of ranks, hosts, GPUs and local ranks" "$found" \
    "$(for rank in {0..7}; do echo "$rank node$((rank / 4 + 1)) $((rank % 4)) $((rank % 4))"; done)"
  grep -qi "^  MPI  *${2/openmpi/open mpi}" output || fail "the library is not that of $2"
}

# shot LAUNCHER FAMILY DEVICE HOSTS: the output is that of one rank.
shot() {
  shrink 200
  submit "$3" --nodes "$4" < <(script_for "$1" "$2")
  completes
  same_as_alone "$3" $((4 * $4))
}

# start_long_run FAMILY DEVICE returns once the script of "Time limits" has saved. It has too many steps to end by itself.
start_long_run() {
  shrink 500000 --every 100
  submit "$2" < <(printed 'Time limits' "$1")
  await "a checkpoint" has_saved
}

# finish_long_run DEVICE HOSTS lets the requeued job run a little beyond its checkpoint.
finish_long_run() {
  local step
  expect "the job's state and restarts" "$(field JobState) $(field Restarts)" "PENDING 1"
  step=$(saved_step)
  shrink $((step + 30)) --every 100
  if (($2 == 2)); then
    # Slurm would pause for two minutes. It needs a moment: a host refuses a job in the second in which it was killed.
    scontrol update "JobId=$job" TimeLimit=4:00:00 StartTime=now+2
  else
    scancel "$job"
    submit "$1" --nodes "$2" <<<"$(<script)"
  fi
  completes
  grep -q "resuming from .*, at step $step of" output || fail "the job did not resume from step $step"
  same_as_alone "$1" $((4 * $2))
}

# time_limit FAMILY DEVICE HOSTS: near its limit the job saves and requeues itself, and then finishes on that many hosts.
time_limit() {
  start_long_run "$1" "$2"
  scontrol update "JobId=$job" TimeLimit=5:00 # Slurm's next look, within 30 s, finds that the signal is due
  await "the job to stop" has_left
  grep -q "stopped by SIGUSR1 at step $(saved_step) of" output || fail "the job did not save on Slurm's signal"
  finish_long_run "$2" "$3"
}

# lost_host FAMILY DEVICE HOST silence|report: the job ends, and Slurm runs it again. node1 has the script and rank 0.
# Slurm learns of the loss from the host's silence, which takes half a minute, or from an operator's report.
lost_host() {
  start_long_run "$1" "$2"
  expect "the job's hosts" "$(field NodeList)" 'node[1-2]'
  power_off "$3"
  [[ $4 == silence ]] || scontrol update "NodeName=$3" State=DOWN Reason=off
  await "Slurm to give up on $3" is_down "$3"
  power_on "$3" # until then, the other host's Slurm takes a minute to give up on it too
  await "the job to stop" has_left
  await "$3 to return" all_idle
  finish_long_run "$2" 2
}

# overlap FAMILY: with 1 ms between two hosts, a step hides its exchange.
overlap() {
  [[ -d /run/hub ]] || delay node1 1
  submit cpu --ntasks-per-node 1 < <(printed Slurm "$1" | sed 's|halogo wave|/mnt/bin/overlap|')
  completes
  cat output
}

# run_checks [PATTERN...] runs those that start with a pattern, or all.
run_checks() {
  local check words began passed=0 patterns
  patterns=$(printf '%s|' "$@")
  install_modules
  for check in "${checks[@]}"; do
    [[ $check =~ ^(${patterns%|}) ]] || continue
    read -ra words <<<"$check"
    mkdir "/mnt/jobs/${check// /-}"
    cd "/mnt/jobs/${check// /-}" || exit
    began=$SECONDS
    "${words[@]}"
    echo "ok   $check ($((SECONDS - began)) s)"
    passed=$((passed + 1))
  done
  ((passed > 0)) || fail "no check starts with $*"
  echo "cluster: $passed passed, 0 failed"
}
