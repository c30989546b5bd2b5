# For each nation of Asia, the revenue from 1994's orders where the supplier and the customer are both in it.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: tpch-q5
spec:
  namespace: tpch
  query: |
    SELECT n.n_name AS nation, sum(l.l_extendedprice * (1 - l.l_discount)) AS revenue
    FROM lineitem l
    JOIN orders o ON o.o_orderkey = l.l_orderkey
    JOIN customer c ON c.c_custkey = o.o_custkey
    JOIN supplier s ON s.s_suppkey = l.l_suppkey AND s.s_nationkey = c.c_nationkey
    JOIN nation n ON n.n_nationkey = s.s_nationkey
    JOIN region r ON r.r_regionkey = n.n_regionkey
    WHERE r.r_name = 'ASIA' AND extract(year FROM o.o_orderdate::date) = 1994
    GROUP BY n.n_name
  topic:
    name: q5
