clock_packages: [chrony]
clock_rivals: [systemd-timesyncd, ntpsec, ntp, openntpd]
clock_config: /etc/chrony/chrony.conf
clock_service: chrony
clock_pool: 2.debian.pool.ntp.org
