<!DOCTYPE busconfig PUBLIC "-//freedesktop//DTD D-BUS Bus Configuration 1.0//EN"
  "https://www.freedesktop.org/standards/dbus/1.0/busconfig.dtd">
<!-- Written by Tigon. systemd would tell anyone the arguments of every process, as `systemctl status` shows them. -->
<busconfig>
  <policy context="default">
    <deny send_interface="org.freedesktop.systemd1.Manager" send_member="GetUnitProcesses"
      send_destination="org.freedesktop.systemd1"/>
    <deny send_interface="org.freedesktop.systemd1.Mount" send_member="GetProcesses"
      send_destination="org.freedesktop.systemd1"/>
    <deny send_interface="org.freedesktop.systemd1.Scope" send_member="GetProcesses"
      send_destination="org.freedesktop.systemd1"/>
    <deny send_interface="org.freedesktop.systemd1.Service" send_member="GetProcesses"
      send_destination="org.freedesktop.systemd1"/>
    <deny send_interface="org.freedesktop.systemd1.Slice" send_member="GetProcesses"
      send_destination="org.freedesktop.systemd1"/>
    <deny send_interface="org.freedesktop.systemd1.Socket" send_member="GetProcesses"
      send_destination="org.freedesktop.systemd1"/>
    <deny send_interface="org.freedesktop.systemd1.Swap" send_member="GetProcesses"
      send_destination="org.freedesktop.systemd1"/>
  </policy>
  <policy group="tigon-proc">
    <allow send_interface="org.freedesktop.systemd1.Manager" send_member="GetUnitProcesses"
      send_destination="org.freedesktop.systemd1"/>
    <allow send_interface="org.freedesktop.systemd1.Mount" send_member="GetProcesses"
      send_destination="org.freedesktop.systemd1"/>
    <allow send_interface="org.freedesktop.systemd1.Scope" send_member="GetProcesses"
      send_destination="org.freedesktop.systemd1"/>
    <allow send_interface="org.freedesktop.systemd1.Service" send_member="GetProcesses"
      send_destination="org.freedesktop.systemd1"/>
    <allow send_interface="org.freedesktop.systemd1.Slice" send_member="GetProcesses"
      send_destination="org.freedesktop.systemd1"/>
    <allow send_interface="org.freedesktop.systemd1.Socket" send_member="GetProcesses"
      send_destination="org.freedesktop.systemd1"/>
    <allow send_interface="org.freedesktop.systemd1.Swap" send_member="GetProcesses"
      send_destination="org.freedesktop.systemd1"/>
  </policy>
</busconfig>
