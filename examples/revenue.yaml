# Revenue by country, which follows every change to an order or a customer: om_sales_revenue.
#
#   millrace preview examples/revenue.yaml --records --table \
#     --input orders=examples/data/sales/orders.jsonl --input customers=examples/data/sales/customers.jsonl
apiVersion: millrace.dev/v1alpha1
kind: Namespace
metadata:
  name: sales
spec:
  ingest:
    enabled: false
  # In a table, a record replaces the row under its key, and a tombstone deletes it.
  topics:
    - name: orders
      partitions: 2
      table: true
    - name: customers
      partitions: 1
      table: true
---
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: revenue
spec:
  namespace: sales
  query: |
    SELECT c.country, count(*) AS orders, sum(o.total) AS revenue, max(o.total) AS largest
    FROM orders o
    JOIN customers c ON c.id = o.customer_id
    WHERE o.status <> 'cancelled'
    GROUP BY c.country
