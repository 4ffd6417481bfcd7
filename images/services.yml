# What a virtual cluster can be asked to run. A site adds its own under cluster_vm.services, with the same keys.
plain:
  about: Linux alone

mpi:
  about: Open MPI and MPICH
  packages: [gcc, g++, gfortran, make, openmpi-bin, libopenmpi-dev, mpich, libmpich-dev]
  needs: [mpirun]
  env:
    # Every VM has the same address on its way out, so only the private network will do.
    OMPI_MCA_btl_tcp_if_include: $TIGON_INTERFACE
    OMPI_MCA_oob_tcp_if_include: cluster0
    PRTE_MCA_prte_if_include: cluster0
    UCX_NET_DEVICES: $TIGON_DEVICES
    HYDRA_IFACE: cluster0
    OMPI_MCA_orte_default_hostfile: /opt/tigon/hosts.openmpi
    PRTE_MCA_prte_default_hostfile: /opt/tigon/hosts.openmpi
    HYDRA_HOST_FILE: /opt/tigon/hosts.mpich
  head: |
    sed "s/$/ slots=$TIGON_CPUS/" /opt/tigon/hosts >/opt/tigon/hosts.openmpi
    sed "s/$/:$TIGON_CPUS/" /opt/tigon/hosts >/opt/tigon/hosts.mpich

spark:
  about: Apache Spark, standalone
  packages: [default-jre-headless]
  conda: pyspark=4.1
  needs: [java, $TIGON_PREFIX/bin/spark-class]
  env:
    SPARK_HOME: /run/tigon/spark
    SPARK_CONF_DIR: /opt/tigon/spark
    SPARK_LOCAL_DIRS: /var/tmp
    PYSPARK_PYTHON: $TIGON_PREFIX/bin/python
    PATH: /run/tigon/spark/bin:$PATH
  head: |
    mkdir "$SPARK_CONF_DIR"
    # A third each for an executor and a driver, and the rest for Spark's daemons and for Python.
    heap=$((TIGON_RAM_MIB / 3 > 512 ? TIGON_RAM_MIB / 3 : 512))m
    printf '%s\n' 'spark.master spark://head:7077' "spark.executor.memory $heap" "spark.driver.memory $heap" \
      >"$SPARK_CONF_DIR/spark-defaults.conf"
    # Emulated, Java's second compiler and its check of each class cost minutes.
    light='-XX:TieredStopAtLevel=1 -XX:UseAVX=0 -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote'
    [ "$TIGON_EMULATED" = 0 ] || echo "export JAVA_TOOL_OPTIONS='$light'" >"$SPARK_CONF_DIR/spark-env.sh"
  every: |
    ln -s "$(find "$TIGON_PREFIX/lib" -maxdepth 3 -name pyspark)" "$SPARK_HOME"
    daemon() {
      systemd-run --quiet --unit="spark-$1" --uid="$TIGON_USER" --property=EnvironmentFile=/run/tigon/env \
        "$SPARK_HOME/bin/spark-class" "org.apache.spark.deploy.$1.$2" --host "$TIGON_NAME" $3
    }
    [ "$TIGON_NAME" != head ] || daemon master Master
    daemon worker Worker "--work-dir /var/tmp/spark --memory ${TIGON_RAM_MIB}m spark://head:7077"
  ready: |
    curl -fsS http://head:8080/json/ | grep "\"aliveworkers\" : $TIGON_VMS,"
