# Debian's own package "singularity" is a game.
singularity_version: 1.4.5
singularity_packages: [fuse3, busybox-static]
singularity_modules: /etc/lmod/modules
