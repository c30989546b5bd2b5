# The lines sent in time by mail or ship that arrived late in 1994, by their order's priority.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: tpch-q12
spec:
  namespace: tpch
  query: |
    SELECT l.l_shipmode AS mode,
           count(*) FILTER (WHERE o.o_orderpriority IN ('1-URGENT', '2-HIGH')) AS pressing,
           count(*) FILTER (WHERE o.o_orderpriority NOT IN ('1-URGENT', '2-HIGH')) AS ordinary
    FROM lineitem l
    JOIN orders o ON o.o_orderkey = l.l_orderkey
    WHERE l.l_shipmode IN ('MAIL', 'SHIP')
      AND l.l_shipdate::date < l.l_commitdate::date
      AND l.l_receiptdate::date > l.l_commitdate::date
      AND extract(year FROM l.l_receiptdate::date) = 1994
    GROUP BY l.l_shipmode
  topic:
    name: q12
