cluster_lab:
  only: true
  plain: [rc2]

cluster_hooks:
  prolog: [files/note-start.sh]
  epilog: [files/note-end.sh]
  task_prolog: [files/greet.sh]
  submit: [files/names.lua]

cluster_software:
  packages: [tree]
  roles: [site_banner]

cluster_switches:
  leaf1: {nodes: "phys[1-2]"}

cluster_accounts:
  physics: {shares: 3, gid: 3001}
  optics: {parent: physics}
  teaching: {shares: 1, gid: 3002}

cluster_users:
  researcher: {uid: 2001, accounts: [physics, teaching]}
  student: {uid: 2002, accounts: [teaching]}
  visitor: {uid: 2003, accounts: [optics], name: !unsafe "Zoë \"{{ 7 * 7 }}\" $(id)"}
  former: {uid: 2004}
  leaver: {uid: 2005}

cluster_portal: {attempts: 3}
cluster_vm: {outbound: [10.213.0.0/16]}

cluster_slurm:
  SchedulerParameters: bf_interval=2,batch_sched_delay=0
