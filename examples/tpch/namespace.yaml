# The tables that the queries read, with TPC-H's column names. A record's key is its row's primary key, and
# dates are text such as 1995-03-15.
apiVersion: millrace.dev/v1alpha1
kind: Namespace
metadata:
  name: tpch
spec:
  ingest:
    enabled: false
  topics:
    - { name: region, table: true }
    - { name: nation, table: true }
    - { name: supplier, table: true }
    - { name: customer, table: true }
    - { name: part, table: true }
    - { name: orders, table: true }
    - { name: lineitem, table: true }
