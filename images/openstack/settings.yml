# Each service's settings, by file. The words that begin with $ are filled in when the lab starts.
shared:
  - &rabbit rabbit://guest:guest@127.0.0.1/
  - &login
    auth_type: password
    auth_url: http://$address:5000/v3
    username: admin
    password: $password
    project_name: admin
    user_domain_id: default
    project_domain_id: default
    region_name: RegionOne
  - &tokens
    <<: *login
    www_authenticate_uri: http://$address:5000/v3
    interface: public
    service_token_roles: admin
    service_token_roles_required: true

files:
  /etc/keystone/lab.conf:
    identity: {password_hash_rounds: 4}
    cache: {enabled: true, backend: dogpile.cache.memory}
  /etc/placement/lab.conf:
    keystone_authtoken: *tokens
  /etc/glance/lab.conf:
    DEFAULT: {workers: 1, enabled_backends: "disk:file"}
    paste_deploy: {flavor: keystone, config_file: /usr/share/glance-common/glance-api-paste.ini}
    glance_store: {default_backend: disk}
    disk: {filesystem_store_datadir: /var/lib/glance/images}
    keystone_authtoken: *tokens
  /etc/neutron/lab.conf:
    DEFAULT:
      transport_url: *rabbit
      core_plugin: ml2
      # Routers and floating addresses exist in the API alone: no agent gives them a route.
      service_plugins: router
      api_workers: 1
      rpc_workers: 1
      rpc_state_report_workers: 0
      api_paste_config: /usr/share/neutron-common/api-paste.ini
      state_path: /var/lib/neutron
    keystone_authtoken: *tokens
    nova: *login
    oslo_concurrency: {lock_path: /run/lock}
    agent: {root_helper: sudo}
    ml2: {type_drivers: "flat,vlan", tenant_network_types: vlan, mechanism_drivers: openvswitch, extension_drivers: port_security}
    ml2_type_vlan: {network_vlan_ranges: "tenant:100:199"}
    ovs: {datapath_type: netdev, bridge_mappings: "lab:br-lab,tenant:br-tenant"}
    securitygroup: {firewall_driver: openvswitch}
  /etc/nova/lab.conf:
    DEFAULT:
      transport_url: *rabbit
      my_ip: $address
      state_path: /var/lib/nova
      enabled_apis: osapi_compute
      osapi_compute_workers: 1
      compute_driver: libvirt.LibvirtDriver
      default_schedule_zone: nova
      force_raw_images: false
      initial_disk_allocation_ratio: 10
    api: {max_limit: 3}  # so that every list takes several pages
    wsgi: {api_paste_config: /usr/share/nova-common/api-paste.ini}
    conductor: {workers: 1}
    scheduler: {workers: 1, discover_hosts_in_cells_interval: 3}
    filter_scheduler: {enabled_filters: "ComputeFilter,ImagePropertiesFilter,NUMATopologyFilter,PciPassthroughFilter"}
    workarounds: {disable_rootwrap: true, disable_fallback_pcpu_query: true}
    compute: {$cpu_set: $cpus}
    libvirt: {virt_type: $virtualisation, cpu_mode: $cpu_mode, nfs_mount_point_base: /var/lib/attached, disk_cachemodes: file=unsafe}
    vnc: {enabled: false}
    os_vif_ovs: {ovsdb_connection: "unix:/run/openvswitch/db.sock"}
    oslo_concurrency: {lock_path: /run/lock}
    keystone_authtoken: *tokens
    placement: *login
    neutron: *login
    service_user:
      <<: *login
      send_service_user_token: true
  /etc/cinder/lab.conf:
    DEFAULT:
      transport_url: *rabbit
      my_ip: $address
      state_path: /var/lib/cinder
      osapi_volume_workers: 1
      enabled_backends: files
      api_paste_config: /usr/share/cinder-common/api-paste.ini
    # No NFS is spoken: mount.nfs is a script here, which binds a folder.
    files:
      volume_driver: cinder.volume.drivers.nfs.NfsDriver
      nas_host: 127.0.0.1
      nas_share_path: /volumes
      nfs_mount_point_base: /var/lib/volumes  # not Nova's, which unmounts its own when the last server leaves
      nas_secure_file_operations: false
      nas_secure_file_permissions: false
    oslo_concurrency: {lock_path: /run/lock}
    keystone_authtoken: *tokens
    nova: *login
