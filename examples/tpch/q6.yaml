# What 1994 would have gained without the discounts of 5 to 7 percent on lines of fewer than 24 units.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: tpch-q6
spec:
  namespace: tpch
  query: |
    SELECT sum(l_extendedprice * l_discount) AS gain
    FROM lineitem
    WHERE extract(year FROM l_shipdate::date) = 1994 AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24
  topic:
    name: q6
