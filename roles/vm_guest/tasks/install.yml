- name: The guest runs nothing but its job
  tigon_ensure:
    files:
      # Each login has an sshd of its own.
      - {path: /etc/systemd/system/multi-user.target.wants/ssh.service, state: absent}
      - {path: /etc/systemd/system/timers.target, state: link, target: /dev/null}
      - {path: /etc/systemd/system/getty.target, state: link, target: /dev/null}
      - {path: /etc/systemd/system/e2scrub_reap.service, state: link, target: /dev/null}
