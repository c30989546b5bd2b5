# The twenty customers whose returns cost the most, among the orders of the last quarter of 1993.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: tpch-q10
spec:
  namespace: tpch
  query: |
    SELECT c.c_custkey, c.c_name, c.c_address, c.c_phone, c.c_acctbal, c.c_comment, n.n_name AS nation,
           sum(l.l_extendedprice * (1 - l.l_discount)) AS lost
    FROM lineitem l
    JOIN orders o ON o.o_orderkey = l.l_orderkey
    JOIN customer c ON c.c_custkey = o.o_custkey
    JOIN nation n ON n.n_nationkey = c.c_nationkey
    WHERE l.l_returnflag = 'R' AND o.o_orderdate::date BETWEEN date '1993-10-01' AND date '1993-12-31'
    GROUP BY c.c_custkey, c.c_name, c.c_address, c.c_phone, c.c_acctbal, c.c_comment, n.n_name
    ORDER BY lost DESC, c.c_custkey
    LIMIT 20
  topic:
    name: q10
