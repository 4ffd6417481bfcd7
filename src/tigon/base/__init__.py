"""What every other package needs, each once: running a program, SSH, atomic files, locks, errors and node lists."""
