parallel_shell_packages: [clustershell, openssh-client]
