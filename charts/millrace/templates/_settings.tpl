{{/* Takes (list $ role). A role's own login inherits the mechanism and the keys, but never the identity. */}}
{{- define "millrace.login" -}}
{{- $ := first . -}}
{{- $own := dig (last .) "kafkaLogin" dict $.Values.AsMap -}}
{{- $where := ternary "kafka.login" (printf "%s.kafkaLogin" (last .)) (empty $own) -}}
{{- $login := deepCopy $.Values.kafka.login -}}
{{- if $own -}}
  {{- if $.Values.allInOne.enabled -}}
    {{- fail (printf "One pod has one login; remove %s, or turn allInOne off." $where) -}}
  {{- end -}}
  {{- $login = mergeOverwrite (omit $login "secretName" "username" "principal") $own -}}
{{- end -}}
{{- if and (eq $login.mechanism "None") (or $login.secretName $login.username) -}}
  {{- fail (printf "%s has credentials and no mechanism; set %s.mechanism." $where $where) -}}
{{- else if and (ne $login.mechanism "None") (not $login.secretName) -}}
  {{- fail (printf "%s needs a Secret; name an existing one in %s.secretName." $login.mechanism $where) -}}
{{- end -}}
{{- if has $login.mechanism (list "PLAIN" "SCRAM-SHA-256" "SCRAM-SHA-512") -}}
  {{- $_ := set $login "username" ($login.username | default $login.secretName) -}}
  {{- $_ := set $login "files" (dict "password" $login.passwordKey) -}}
  {{- if $own }}{{ $_ := set $login "principal" ($login.principal | default (print "User:" $login.username)) }}{{ end -}}
{{- else if eq $login.mechanism "TLS" -}}
  {{- $login = set (omit $login "username") "files" (dict "cert" $login.certificateKey "key" $login.privateKeyKey) -}}
{{- else if and (eq $login.mechanism "OAUTHBEARER") $login.tokenUrl -}}
  {{- $_ := set $login "username" ($login.username | default $login.secretName) -}}
  {{- $_ := set $login "files" (dict "password" $login.passwordKey) -}}
{{- else if eq $login.mechanism "OAUTHBEARER" -}}
  {{- $login = set (omit $login "username") "files" (dict "token" $login.tokenKey) -}}
{{- end -}}
{{- if and $own (not $login.principal) -}}
  {{- fail (printf "The operator cannot tell whom to grant the %s's rights to; set %s.principal, such as User:CN=%s." (last .) $where ($login.secretName | default "name")) -}}
{{- end -}}
{{- toJson $login -}}
{{- end }}

{{/*
Takes (list $ workload). The Secrets to mount, by folder. Each file becomes the setting MILLRACE_<setting>_<file>_FILE.
Only the keys that are needed are mounted, and never by subPath, which would not follow a rotation.
A Secret without files is mounted whole, and becomes MILLRACE_<folder>_DIR.
*/}}
{{- define "millrace.secrets" -}}
{{- $ := first . -}}
{{- $workload := last . -}}
{{- $secrets := dict -}}
{{- with $.Values.kafka.tls.caSecretName -}}
  {{- $key := $.Values.kafka.tls.caKey -}}
  {{- $_ := set $secrets "kafka-ca" (dict "name" . "setting" "kafka" "files" (ternary dict (dict "ca" $key) (eq $key "*.crt"))) -}}
{{- end -}}
{{- $login := include "millrace.login" (list $ $workload.name) | fromJson -}}
{{- with $login.files -}}
  {{- $_ := set $secrets "kafka-login" (dict "name" $login.secretName "setting" "kafka" "files" .) -}}
{{- end -}}
{{- $registry := $.Values.schemaRegistry | default dict -}}
{{- with dig "tls" "caSecretName" "" $registry -}}
  {{- $_ := set $secrets "registry-ca" (dict "name" . "setting" "schema-registry" "files" (dict "ca" (dig "tls" "caKey" "ca.crt" $registry))) -}}
{{- end -}}
{{- with dig "tls" "certificateSecretName" "" $registry -}}
  {{- $_ := set $secrets "registry-tls" (dict "name" . "setting" "schema-registry" "files" (dict "cert" "tls.crt" "key" "tls.key")) -}}
{{- end -}}
{{- $file := ternary "token" "password" (empty (dig "login" "username" "" $registry)) -}}
{{- with dig "login" "secretName" "" $registry -}}
  {{- $_ := set $secrets "registry-login" (dict "name" . "setting" "schema-registry" "files" (dict $file (dig "login" (print $file "Key") $file $registry))) -}}
{{- else -}}
  {{- if eq $file "password" }}{{ fail "schemaRegistry.login has a username and no password; name an existing Secret in schemaRegistry.login.secretName." }}{{ end -}}
{{- end -}}
{{- if and (not $registry.url) (pick $secrets "registry-ca" "registry-tls" "registry-login") -}}
  {{- fail "schemaRegistry has Secrets and no address; set schemaRegistry.url." -}}
{{- end -}}
{{- if has "gateway" $workload.roles -}}
  {{- range $name, $listener := include "millrace.listeners" $ | fromJson -}}
    {{- with $listener.tlsSecretName -}}
      {{- $_ := set $secrets (print $name "-tls") (dict "name" . "setting" $name "files" (dict "cert" "tls.crt" "key" "tls.key")) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson $secrets -}}
{{- end }}

{{/* The gateway's listeners that are on. The Service's ports are values; the container's are fixed. */}}
{{- define "millrace.listeners" -}}
{{- $listeners := dict "http" (merge (dict "containerPort" 8080) .Values.gateway.http) -}}
{{- if .Values.gateway.metadata.enabled -}}
  {{- $_ := set $listeners "metadata" (merge (dict "containerPort" 9092) .Values.gateway.metadata) -}}
{{- end -}}
{{- toJson $listeners -}}
{{- end }}

{{/* The ports that the Metadata listener has for the brokers, if it stays in the path. */}}
{{- define "millrace.brokerPorts" -}}
{{- $metadata := .Values.gateway.metadata -}}
{{- if and $metadata.enabled (dig "advertise" "host" "" $metadata) -}}
  {{- $first := int $metadata.advertise.firstPort -}}
  {{- untilStep $first (add $first $metadata.advertise.ports | int) 1 | toJson -}}
{{- else -}}
  []
{{- end -}}
{{- end }}

{{/* Takes (list $ workload). Its settings, by flag. One that is empty is left out. */}}
{{- define "millrace.settings" -}}
{{- $ := first . -}}
{{- $workload := last . -}}
{{- $values := $.Values -}}
{{- $host := ternary (printf "[%s]" $values.listenHost) $values.listenHost (contains ":" $values.listenHost) -}}
{{- $login := include "millrace.login" (list $ $workload.name) | fromJson -}}
{{- $tls := or $values.kafka.tls.enabled (not (empty $values.kafka.tls.caSecretName)) (eq $login.mechanism "TLS") -}}
{{- $settings := dict
  "kafka-bootstrap" (required "Give Kafka's address, such as --set kafka.bootstrap=kafka.example.com:9092." $values.kafka.bootstrap)
  "kafka-tls" (ternary "true" "" $tls)
  "kafka-sasl-mechanism" (ternary "" $login.mechanism (has $login.mechanism (list "None" "TLS")))
  "kafka-username" $login.username
  "namespace" $.Release.Namespace
  "installation" $values.installation
  "health-address" (print $host ":8081")
  "log-level" $values.logLevel
-}}
{{- if eq $login.mechanism "OAUTHBEARER" -}}
  {{- $_ := set $settings "kafka-token-url" $login.tokenUrl -}}
  {{- $_ := set $settings "kafka-token-scope" $login.scope -}}
  {{- $_ := set $settings "kafka-sasl-extensions" $login.extensions -}}
{{- end -}}
{{- range $folder, $secret := include "millrace.secrets" . | fromJson -}}
  {{- range $file, $_ := $secret.files -}}
    {{- $_ := set $settings (printf "%s-%s-file" $secret.setting $file) (printf "/etc/millrace/%s/%s" $folder $file) -}}
  {{- else -}}
    {{- $_ := set $settings (print $folder "-dir") (print "/etc/millrace/" $folder) -}}
  {{- end -}}
{{- end -}}

{{- $registry := $values.schemaRegistry | default dict -}}
{{- $_ := set $settings "schema-registry-url" $registry.url -}}
{{- $_ := set $settings "schema-registry-username" (dig "login" "username" "" $registry) -}}
{{- with $values.sharedSubjects }}{{ $_ := set $settings "shared-subjects" (toJson .) }}{{ end -}}

{{- if has "operator" $workload.roles -}}
  {{- $_ := set $settings "default-namespace" (toString $values.defaultNamespace) -}}
  {{- with $values.foreignTopics }}{{ $_ := set $settings "foreign-topics" (toJson .) }}{{ end -}}
  {{- with $values.quotas }}{{ $_ := set $settings "quotas" (toJson .) }}{{ end -}}
  {{- if eq (toString $values.allowWildcardPrincipal) "false" }}{{ $_ := set $settings "allow-wildcard-principal" "false" }}{{ end -}}
  {{- with $values.users -}}
    {{- $_ := set $settings "users-bootstrap" .bootstrap -}}
    {{- if kindIs "bool" .tls }}{{ $_ := set $settings "users-tls" (toString .tls) }}{{ end -}}
  {{- end -}}
  {{- range concat (list "worker") (ternary (list "gateway") list $values.gateway.enabled) -}}
    {{- $_ := set $settings (print . "-principal") (include "millrace.login" (list $ .) | fromJson).principal -}}
  {{- end -}}
{{- end -}}

{{- if ne $workload.name "operator" -}}
  {{- $_ := set $settings "state-dir" "/var/lib/millrace" -}}
{{- end -}}

{{- if has "gateway" $workload.roles -}}
  {{- $_ := set $settings "token-audience" $values.gateway.tokenAudience -}}
  {{- if $values.gateway.strictEvents }}{{ $_ := set $settings "strict-events" "true" }}{{ end -}}
  {{- range $name, $listener := include "millrace.listeners" $ | fromJson -}}
    {{- $_ := set $settings (print $name "-address") (printf "%s:%d" $host (int $listener.containerPort)) -}}
  {{- end -}}
  {{- with $values.gateway.metadata -}}
    {{- if and .enabled (not .upstream) (eq $tls (empty .tlsSecretName)) -}}
      {{- fail "The Metadata listener must use TLS if, and only if, its brokers do; change gateway.metadata.tlsSecretName, or name other brokers in gateway.metadata.upstream." -}}
    {{- end -}}
    {{- if .enabled }}{{ $_ := set $settings "metadata-upstream" .upstream }}{{ end -}}
  {{- end -}}
  {{- with include "millrace.brokerPorts" $ | fromJsonArray -}}
    {{- $_ := set $settings "metadata-advertise" (printf "%s:%d" $values.gateway.metadata.advertise.host (first . | int)) -}}
    {{- $_ := set $settings "metadata-ports" (len . | toString) -}}
  {{- end -}}
{{- end -}}

{{- range $flag, $value := $settings -}}
  {{- if not $value }}{{ $_ := unset $settings $flag }}{{ end -}}
{{- end -}}
{{- /* The empty prefix is a prefix. */ -}}
{{- if has "operator" $workload.roles }}{{ $_ := set $settings "topic-prefix" $values.topicPrefix }}{{ end -}}
{{- toJson $settings -}}
{{- end }}
