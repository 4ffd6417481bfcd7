<!DOCTYPE busconfig PUBLIC "-//freedesktop//DTD D-BUS Bus Configuration 1.0//EN"
  "https://www.freedesktop.org/standards/dbus/1.0/busconfig.dtd">
<!-- Written by Tigon. systemd would tell anyone the arguments of every process, as `systemctl status` shows them. -->
<busconfig>
  <policy context="default">
    <deny send_destination="org.freedesktop.systemd1" send_member="GetUnitProcesses"/>
    <deny send_destination="org.freedesktop.systemd1" send_member="GetProcesses"/>
  </policy>
  <policy group="tigon-proc">
    <allow send_destination="org.freedesktop.systemd1" send_member="GetUnitProcesses"/>
    <allow send_destination="org.freedesktop.systemd1" send_member="GetProcesses"/>
  </policy>
</busconfig>
