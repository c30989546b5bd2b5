#!/bin/sh
# `make e2e-kind`: the image and the chart under a real kubelet. KEEP=1 leaves the cluster up.
set -eu

engine=
for candidate in docker podman; do
  if "$candidate" info >/dev/null 2>&1; then
    engine=$candidate
    break
  fi
done
if [ -z "$engine" ]; then
  echo "make e2e-kind needs a container engine, and neither docker nor podman answers. Start one, or run make test-slow, which needs none." >&2
  exit 1
fi

make .tools/programs.done .tools/kind.done
work=$(mktemp -d)
cluster=millrace-e2e-$$
tag=e2e-$$
# Podman would add localhost/ to a bare name, and Docker would not.
repository=localhost/millrace
export PATH="$PWD/.tools/env/bin:$PWD/.tools/kind/bin:$PATH"
export KIND_EXPERIMENTAL_PROVIDER="$engine"
# A kubeconfig of its own, so that no other cluster can be touched.
export KUBECONFIG="$work/kubeconfig"

finish() {
  status=$?
  set +e
  if [ "$status" -ne 0 ] && [ -s "$KUBECONFIG" ]; then
    kubectl get pods,events --all-namespaces
    kubectl get millrace --all-namespaces --output wide
    kubectl --namespace millrace logs --selector app.kubernetes.io/name=millrace --prefix --tail 50
  fi
  if [ -n "${KEEP:-}" ]; then
    echo "The cluster $cluster is up: export KUBECONFIG=$KUBECONFIG"
  else
    kind delete cluster --name "$cluster"
    "$engine" rmi "$repository:$tag" >/dev/null
    rm -rf "$work"
  fi
  exit "$status"
}
trap finish EXIT
trap 'exit 130' INT TERM

kafka() {
  tool=$1
  shift
  kubectl --namespace kafka exec --stdin deployment/kafka -- "/opt/kafka/bin/kafka-$tool.sh" --bootstrap-server localhost:9092 "$@"
}

install_chart() {
  helm upgrade --install millrace charts/millrace --namespace millrace --wait --timeout 5m \
    --set kafka.bootstrap=kafka.kafka.svc:9092 --set image.repository="$repository" --set image.tag="$tag" "$@"
}

# Sends the example's orders, and expects that the invoices then number $1.
send_orders() {
  kafka console-producer --topic om_shop_orders <examples/data/orders.jsonl
  kafka console-consumer --topic om_billing_invoices --from-beginning --isolation-level read_committed \
    --timeout-ms 30000 </dev/null >"$work/invoices"
  cat "$work/invoices"
  found=$(grep -c '"orderId"' "$work/invoices" || true)
  if [ "$found" -ne "$1" ]; then
    echo "Expected $1 invoices, and found $found." >&2
    exit 1
  fi
}

"$engine" build --tag "$repository:$tag" .
"$engine" save --output "$work/image.tar" "$repository:$tag"
kind create cluster --name "$cluster" --wait 3m
kind load image-archive --name "$cluster" "$work/image.tar"

kubectl apply --filename test/kind/kafka.yaml
kubectl --namespace kafka rollout status deployment/kafka --timeout 5m

kubectl create namespace millrace
kubectl label namespace millrace pod-security.kubernetes.io/enforce=restricted
install_chart --set networkPolicy.enabled=true
kubectl --namespace millrace apply --filename examples/
kubectl --namespace millrace wait --for condition=Ready millrace --all --timeout 3m
send_orders 3

# Replaces the workers by ones with claims. Nothing may be lost or repeated.
install_chart --set networkPolicy.enabled=true --set state.persistent=true --set state.size=1Gi
send_orders 6

kubectl --namespace millrace get pods,millrace
echo "The examples ran on kind."
