# The percentage of September 1995's revenue that came from parts on promotion.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: tpch-q14
spec:
  namespace: tpch
  query: |
    WITH sold AS (
      SELECT p.p_type LIKE 'PROMO%' AS promoted, l.l_extendedprice * (1 - l.l_discount) AS net
      FROM lineitem l
      JOIN part p ON p.p_partkey = l.l_partkey
      WHERE l.l_shipdate::date BETWEEN date '1995-09-01' AND date '1995-09-30'
    )
    SELECT 100 * coalesce(sum(net) FILTER (WHERE promoted), 0) / sum(net) AS percent FROM sold
  topic:
    name: q14
