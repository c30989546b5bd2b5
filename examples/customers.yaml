# A table's changes, as Debezium writes them in JSON with or without schemas, become its current rows without the
# personal fields: om_crm_customers. Other tenants may read that copy, and not the changes.
#
#   millrace preview examples/customers.yaml --records --table \
#     --input customer_changes=examples/data/customer-changes.jsonl
apiVersion: millrace.dev/v1alpha1
kind: Namespace
metadata:
  name: crm
spec:
  ingest:
    enabled: false
  topics:
    - name: customer_changes
      format: Connect
      keyFormat: Connect
      envelope: Debezium
      # For a connector's own topic, write instead of the rest: external: pg.public.customers
      partitions: 1
      # A truncation has no key, so a compacted topic would refuse it. It stops the copy with SourceTruncated.
      # Debezium sends it only with skipped.operations=none.
      config:
        cleanup.policy: delete
        retention.ms: "-1"
---
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: customers
spec:
  namespace: crm
  # A column added to the table appears here too. Where that is a risk, list the columns instead.
  query: |
    SELECT (_value - 'email' - 'phone').*
    FROM customer_changes
  key: id
  topic:
    shareWith: ["*"]
