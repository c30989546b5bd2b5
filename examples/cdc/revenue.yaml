# Revenue by country, straight from two tables in PostgreSQL: om_store_revenue. `make demo-cdc` runs it.
apiVersion: millrace.dev/v1alpha1
kind: Namespace
metadata:
  name: store
spec:
  ingest:
    enabled: false
  # Debezium writes these topics, in Kafka Connect's JSON with schemas.
  topics:
    - name: customers
      external: pg.public.customers
      format: Connect
      keyFormat: Connect
      envelope: Debezium
    - name: orders
      external: pg.public.orders
      format: Connect
      keyFormat: Connect
      envelope: Debezium
---
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: store-revenue
spec:
  namespace: store
  query: |
    SELECT c.country, count(*) AS orders, sum(o.total) AS revenue
    FROM orders o
    JOIN customers c ON c.id = o.customer_id
    GROUP BY c.country
  topic:
    name: revenue
