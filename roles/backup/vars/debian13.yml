backup_packages: [age]
