# Each bid with a label from a small table.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q13
spec:
  namespace: nexmark
  query: |
    SELECT b.auction, b.bidder, b.price, b.time, l.label
    FROM bids b
    JOIN labels l ON l.id = b.auction % 10000
  topic:
    name: q13
