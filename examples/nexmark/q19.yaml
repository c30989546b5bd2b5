# The ten highest bids on each auction. Of equal bids, the earlier comes first.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q19
spec:
  namespace: nexmark
  query: |
    WITH numbered AS (
      SELECT auction, bidder, price, time,
             row_number() OVER (PARTITION BY auction ORDER BY price DESC, time::timestamptz) AS place
      FROM bids
    )
    SELECT * FROM numbered WHERE place <= 10
  topic:
    name: q19
