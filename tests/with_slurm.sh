#!/usr/bin/env bash
# Runs a command beside a one-machine SLURM. Needs root, and Debian's slurm-wlm, munge and iproute2.
# Everything happens in private network, mount and process namespaces: the machine's own SLURM files
# stay as they are, and the daemons end with the command.
set -euo pipefail
if [ $$ -ne 1 ]; then
  exec unshare --net --mount --uts --pid --fork --kill-child --mount-proc bash "$0" "$@"
fi

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # with one address only, the daemons die in getaddrinfo
mkdir -p /run/munge
for directory in /etc/slurm /run/munge /var/log/slurm /var/lib/slurm; do mount -t tmpfs -o mode=755 none $directory; done
cat > /etc/slurm/slurm.conf <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_interval=1
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmdParameters=config_overrides
StateSaveLocation=/var/lib/slurm
SlurmdSpoolDir=/var/lib/slurm/spool
SlurmctldPidFile=/var/lib/slurm/slurmctld.pid
SlurmdPidFile=/var/lib/slurm/slurmd.pid
JobCompType=jobcomp/filetxt
JobCompLoc=$PWD/slurm_jobs.txt
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=all Nodes=localhost Default=YES
CONF

mungekey --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed
slurmctld -D > slurmctld.log 2>&1 &
slurmd -D > slurmd.log 2>&1 &
for _ in $(seq 60); do
  [ "$(sinfo --noheader --format %t)" = idle ] && break
  sleep 0.5
done
"$@"
