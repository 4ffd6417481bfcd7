#!/bin/sh
# Runs once, in the tree. Every service reaches MariaDB as root, by its socket.
set -eu

# oslo.messaging looks for each reply twice a second, which makes a server's creation take eight.
sed -i 's/^\( *\)time.sleep(0.5)$/\1time.sleep(0.02)/' /usr/lib/python3/dist-packages/oslo_messaging/_drivers/amqpdriver.py
systemctl mask libvirt-guests open-iscsi iscsid.socket rtslib-fb-targetctl rpcbind.socket rpcbind nfs-client.target
cat >/etc/mysql/mariadb.conf.d/99-lab.cnf <<END
[mariadbd]
skip-networking
innodb_flush_log_at_trx_commit = 0
debug-no-sync
max_connections = 500
character-set-server = utf8mb3
collation-server = utf8mb3_general_ci
END
install -d -o mysql /run/mysqld
mariadbd --user=mysql &
until mariadb-admin ping; do
    kill -0 $!
    sleep 0.2
done

url() { echo "mysql+pymysql://root@localhost/$1?unix_socket=/run/mysqld/mysqld.sock"; }
for name in keystone placement glance neutron cinder nova nova_api nova_cell0; do
    mariadb --execute "CREATE DATABASE $name"
done
for name in keystone placement glance neutron cinder nova; do
    rm -rf "/etc/$name/policy.d"
    mkdir -p "/etc/$name"
    printf '[database]\nconnection = %s\n' "$(url $name)" >"/etc/$name/$name.conf"
done
printf '[placement_database]\nconnection = %s\n' "$(url placement)" >/etc/placement/placement.conf
printf '[api_database]\nconnection = %s\n' "$(url nova_api)" >>/etc/nova/nova.conf
mv /etc/glance/glance.conf /etc/glance/glance-api.conf

(
    keystone-manage db_sync
    placement-manage db sync
    neutron-db-manage --config-file /etc/neutron/neutron.conf upgrade heads
) &
first=$!
glance-manage --config-file /etc/glance/glance-api.conf db_sync
cinder-manage db sync
nova-manage api_db sync
nova-manage cell_v2 map_cell0 --database_connection "$(url nova_cell0)"
nova-manage cell_v2 create_cell --name cell1 --transport-url rabbit://guest:guest@127.0.0.1/
nova-manage db sync
wait $first
mariadb-admin shutdown
wait
