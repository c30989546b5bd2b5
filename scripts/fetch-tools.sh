#!/bin/sh
# Fetches one group of tools into .tools/, at pinned versions. The Makefile calls it.
set -eu
tools=$PWD/.tools
log=$tools/fetch.log
mkdir -p "$tools"

quietly() {
  "$@" >"$log" 2>&1 || { cat "$log" >&2; exit 1; }
}

from_conda_forge() {
  conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "The tools come from conda-forge, which needs micromamba, mamba or conda on the PATH." >&2
    echo "micromamba is one file: see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
    exit 1
  }
  prefix=$1
  shift
  rm -rf "$prefix"
  quietly "$conda" create --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
}

maven() {
  # conda's JDK ignores the system's certificates.
  if [ -f /etc/ssl/certs/java/cacerts ]; then
    export MAVEN_OPTS="${MAVEN_OPTS:-} -Djavax.net.ssl.trustStore=/etc/ssl/certs/java/cacerts"
  fi
  quietly env JAVA_HOME="$tools/env/lib/jvm" mvn --batch-mode "$@"
}

case $1 in
programs)
  echo "Fetching Node, Java, kubectl, Helm, kcat, curl, etcd, the Kubernetes API server, Lua, buildah and runc"
  from_conda_forge "$tools/env" \
    nodejs=24.16.0 openjdk=21.0.10 maven=3.9.16 kafkacat=1.7.1 curl=8.23.0 openssl=3 \
    etcd=3.4.16 kubernetes-server=1.34.3 kubernetes-client=1.34.3 kubernetes-helm=4.2.0 \
    lua=5.1.5 buildah=1.43.0 netavark=1.17.2 runc=1.4.1
  ;;
kafka)
  echo "Fetching Kafka"
  rm -rf "$tools/kafka"
  maven --file test/stack/pom.xml dependency:copy-dependencies -DoutputDirectory="$tools/kafka"
  ;;
older-kafka)
  echo "Fetching Kafka $2"
  rm -rf "$tools/kafka-$2"
  maven --file test/stack/older-kafka.xml -Dkafka.version="$2" \
    dependency:copy-dependencies -DoutputDirectory="$tools/kafka-$2"
  ;;
registry)
  echo "Fetching Apicurio's schema registry"
  rm -rf "$tools/registry"
  maven --file test/stack/pom.xml dependency:copy -DoutputDirectory="$tools/registry" \
    -Dartifact=io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all
  tar -xzf "$tools"/registry/*.tar.gz -C "$tools/registry"
  rm "$tools"/registry/*.tar.gz
  ;;
postgres)
  echo "Fetching PostgreSQL"
  home=$tools/postgres
  rm -rf "$home"
  # It refuses to run as root, and another user may be unable to enter the checkout. Its folder is compiled in, so a copy would not do.
  [ "$(id -u)" != 0 ] || home=$(mktemp -d /var/tmp/millrace-postgres-XXXXXX)/env
  from_conda_forge "$home" postgresql=18.6
  if [ "$home" != "$tools/postgres" ]; then
    chmod -R a+rX "${home%/env}"
    ln -s "$home" "$tools/postgres"
  fi
  ;;
connect)
  echo "Fetching Kafka Connect and Debezium"
  rm -rf "$tools/connect"
  maven --file test/stack/connect/pom.xml --ignore-transitive-repositories \
    dependency:copy-dependencies -DoutputDirectory="$tools/connect"
  ;;
flink)
  echo "Fetching Flink"
  rm -rf "$tools/flink"
  maven --file test/bench/flink/pom.xml dependency:copy-dependencies -DoutputDirectory="$tools/flink"
  ;;
python)
  echo "Fetching Python, with Confluent's serializers, fastavro and protobuf"
  from_conda_forge "$tools/python" python=3.13 pip
  quietly "$tools/python/bin/python" -m pip install --requirement test/stack/requirements.txt
  ;;
promtool)
  # conda-forge's Prometheus comes without it. The distribution's release fixes the version.
  echo "Fetching promtool"
  rm -rf "$tools/promtool" "$tools/apt"
  if installed=$(command -v promtool); then
    cp "$installed" "$tools/promtool"
    exit
  fi
  command -v apt-get >/dev/null || {
    echo "The tests of the alert rules need promtool, which comes with Prometheus; put it on the PATH." >&2
    exit 1
  }
  # With lists of its own, apt needs no root and changes nothing on the machine.
  mkdir -p "$tools/apt/lists/partial"
  cd "$tools/apt"
  set -- -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD"
  quietly apt-get "$@" update
  # Later releases give it a package of its own.
  apt-get "$@" download promtool >"$log" 2>&1 || quietly apt-get "$@" download prometheus
  dpkg-deb --fsys-tarfile ./*.deb | tar -x ./usr/bin/promtool
  mv usr/bin/promtool "$tools/promtool"
  rm -rf "$tools/apt"
  ;;
judge)
  echo "Fetching Go, and building kstatus and Flux's applier"
  from_conda_forge "$tools/go" go-nocgo=1.26.3
  # Optimizing would double the time of the build.
  quietly env GOROOT="$tools/go/go" GOCACHE="$tools/go/cache" GOMODCACHE="$tools/go/modules" GOFLAGS=-modcacherw CGO_ENABLED=0 \
    "$tools/go/bin/go" build -C test/stack/judge -buildvcs=false -gcflags='all=-N -l -dwarf=false' -ldflags=-s -o "$tools/judge"
  rm -rf "$tools/go"
  ;;
kind)
  echo "Fetching kind"
  from_conda_forge "$tools/kind" kubernetes-kind=0.31.0
  ;;
packages)
  echo "Fetching npm packages"
  quietly npm ci
  ;;
esac
