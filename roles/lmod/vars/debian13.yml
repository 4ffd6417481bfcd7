lmod_packages: [lmod]
