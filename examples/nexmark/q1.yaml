# Every bid, with its price in euros.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q1
spec:
  namespace: nexmark
  query: |
    SELECT auction, bidder, price * 0.908 AS euros, time, extra FROM bids
  topic:
    name: q1
