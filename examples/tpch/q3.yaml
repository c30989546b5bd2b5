# The ten orders of the building trade with the most revenue still to ship on 15 March 1995.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: tpch-q3
spec:
  namespace: tpch
  query: |
    SELECT o.o_orderkey, o.o_orderdate, o.o_shippriority, sum(l.l_extendedprice * (1 - l.l_discount)) AS revenue
    FROM orders o
    JOIN customer c ON c.c_custkey = o.o_custkey
    JOIN lineitem l ON l.l_orderkey = o.o_orderkey
    WHERE c.c_mktsegment = 'BUILDING'
      AND o.o_orderdate::date < date '1995-03-15'
      AND l.l_shipdate::date > date '1995-03-15'
    GROUP BY o.o_orderkey, o.o_orderdate, o.o_shippriority
    ORDER BY revenue DESC, o.o_orderdate, o.o_orderkey
    LIMIT 10
  topic:
    name: q3
