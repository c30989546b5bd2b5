# Totals and means of the lines shipped until 90 days before December 1998, by return flag and status.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: tpch-q1
spec:
  namespace: tpch
  query: |
    WITH shipped AS (
      SELECT l_returnflag AS flag, l_linestatus AS status, l_quantity AS quantity, l_discount AS discount,
             l_extendedprice AS price, l_extendedprice * (1 - l_discount) AS net, l_tax AS tax
      FROM lineitem
      WHERE l_shipdate::date <= date '1998-12-01' - 90
    )
    SELECT flag, status, count(*) AS lines,
           sum(quantity) AS quantity, sum(price) AS list_total,
           sum(net) AS net_total, sum(net * (1 + tax)) AS gross_total,
           avg(quantity) AS mean_quantity, avg(price) AS mean_price, avg(discount) AS mean_discount
    FROM shipped
    GROUP BY flag, status
  topic:
    name: q1
